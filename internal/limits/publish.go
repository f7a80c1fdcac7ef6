package limits

import "time"

// Building a publication.
const (
	// PublishedRowsBytes bounds the rows of one publication, as they are in memory,
	// and PublicationRows their number.
	PublishedRowsBytes = 4 << 30
	PublicationRows    = 100_000_000
	// PublishedRowBytes bounds one published row.
	PublishedRowBytes = 4 << 20
	// PublicationIndexes bounds a publication's range indexes.
	PublicationIndexes = 16
	// IndexLeafEntries is the size past which a leaf of a range index splits.
	IndexLeafEntries = 4096
)

// Publishing.
const (
	// ShortestLifetime and LongestLifetime bound the lifetime that a publisher picks.
	ShortestLifetime = time.Second
	LongestLifetime  = 30 * 24 * time.Hour
	// LongestPublication is the most that holders allow from a lease's issue to its end.
	// The day over the longest lifetime lets a renewal be dated back.
	LongestPublication = LongestLifetime + 24*time.Hour
	// PublishFrameBytes bounds a manifest with its lease.
	PublishFrameBytes = HeldManifestBytes + 1<<20
	// WantedSegments is how many segments a proxy asks a publisher for at once.
	WantedSegments = 64
	// PublishedNameBytes bounds a published table's name.
	PublishedNameBytes = 128
	// PublishWait is how long a publisher and its proxy wait for each other at one step.
	PublishWait = 2 * time.Minute
	// RenewalsInLifetime is how often a publication is renewed in each lifetime, and
	// LongestRenewalPeriod the most time between two renewals.
	RenewalsInLifetime   = 4
	LongestRenewalPeriod = time.Hour
	// StandingCheck is how long a daemon that is starting waits for the columns of a
	// standing publication.
	StandingCheck = 10 * time.Second
)
