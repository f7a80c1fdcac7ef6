package limits

import "time"

// What holders allow a publisher.
const (
	// PublisherBytes bounds the segments of one publisher's current publications.
	PublisherBytes = 64 << 30
	// PublisherTables bounds one publisher's current publications, and its uploads.
	PublisherTables = 1000
	// PublisherTableNames bounds its tables with those that are still remembered.
	PublisherTableNames = 10_000
	// PublishedTables bounds the fleet's tables, with those that are still remembered.
	PublishedTables = 50_000
	// TablePublishers bounds the current publishers of one table.
	TablePublishers = 10_000
	// ReplicatedTablePublishers is the same for a table that goes to every peer.
	ReplicatedTablePublishers = 1000
	// LeaseBytes bounds an encoded lease.
	LeaseBytes = 1 << 10
	// HeldManifestBytes bounds an encoded manifest.
	HeldManifestBytes = 32 << 20
	// HeldSegmentBytes bounds a segment. With a batch, it keeps within CallBytes.
	HeldSegmentBytes = 96 << 20
	// CatalogBytes bounds the fleet's leases and manifests.
	CatalogBytes = 256 << 20
)

// Storing and repairing segments.
const (
	// SegmentReplicas is how many peers hold each partition.
	SegmentReplicas = 3
	// SegmentBatchBytes is the size at which segments are sent, and written, together.
	SegmentBatchBytes = 4 << 20
	// UploadWindowBytes is how much of an upload may wait for its holders.
	UploadWindowBytes = 16 << 20
	// UploadRounds bounds the times that an upload turns to other holders.
	UploadRounds = 8
	// UploadIdle is how long an upload waits for its next segment.
	UploadIdle = 10 * time.Minute
	// StagingLife is how long holders keep an upload that they hear no more of.
	StagingLife = time.Minute
	// SegmentGrace is how long segments outlast their publication, for queries that are starting.
	SegmentGrace = 30 * time.Second
	// SegmentRepairInterval is the time between rounds of repair when nothing changes.
	SegmentRepairInterval = time.Minute
	// FellowSilence is the silence after which a peer pings one that it shares a partition with.
	FellowSilence = 2 * time.Second
	// HolderSearch is how many of the nearest peers are asked before a segment is called lost.
	HolderSearch = 64
	// CopySearch is how many of the nearest peers are asked when copies are counted.
	CopySearch = 16
	// FetchedSegmentBytes bounds what a query keeps of a table's segments from other peers.
	FetchedSegmentBytes = 32 << 20
	// OpenBlobs bounds the files of segments that are kept open for reading.
	OpenBlobs = 256
)

// Keeping catalogs current.
const (
	// CatalogTrust is how long a peer answers from its catalog after comparing it
	// with a keeper's. It has ended by the time that either is taken for dead.
	CatalogTrust = CalleePatience
	// CatalogBeat is the time between those comparisons while queries come.
	CatalogBeat = 700 * time.Millisecond
	// CatalogInterest is how long they go on after the last query.
	CatalogInterest = time.Minute
	// CatalogPartners bounds the keepers with which a peer catches up.
	CatalogPartners = 16
	// ReplicaGossip is the time between a peer's questions about replicated tables.
	ReplicaGossip = 30 * time.Second
)
