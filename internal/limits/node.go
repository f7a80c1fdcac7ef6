package limits

import "time"

// A query's life.
const (
	// DefaultTimeout applies where neither the client nor the text gives one.
	DefaultTimeout = 30 * time.Minute
	// MaxTimeout bounds a query's timeout.
	MaxTimeout = 24 * time.Hour
	// TimeoutGrace is the most of a timeout that is kept back from hosts, so that
	// an answer without the slow ones still reaches the client in time.
	TimeoutGrace = 2 * time.Second
	// ClockSkew is how far past its expiry a host still starts a query.
	ClockSkew = 5 * time.Minute
	// QueryLease is how long a peer goes on working when nobody waits for it. It
	// outlasts the detection of a dead parent and the choice of another.
	QueryLease = 15 * time.Second
	// Attempts bounds how often a query starts again after losing a peer.
	Attempts = 4
	// Queries bounds the queries that a peer holds at once.
	Queries = 1024
	// EndedQueries bounds the ids that a peer remembers against replay.
	EndedQueries = 1 << 17
	// ReasonBytes bounds an error's text in a message.
	ReasonBytes = 600
	// SkippedFiles bounds the skipped files that a report names.
	SkippedFiles = 100
	// LostPartitions bounds the lost partitions that a report lists.
	LostPartitions = 4096
)

// Dissemination.
const (
	// DirectHosts is the most hosts, picked by a filter, that the proxy asks one
	// by one instead of by broadcast.
	DirectHosts = 32
	// DirectCalls bounds the hosts that a proxy calls at once for one purpose.
	DirectCalls = 1024
	// ProbeDelay is how long a proxy waits before it checks on silent hosts, and
	// ProbedHosts the most that it checks on.
	ProbeDelay  = 300 * time.Millisecond
	ProbedHosts = 128
	// Owners bounds the peers that own a query's partitions, unless it reads
	// published tables, whose holders own them.
	Owners = 32
	// FewPartitions is the most partitions that a query reads without first checking
	// that their holders are alive.
	FewPartitions = 4
	// OwnerWait is how long a proxy waits for the peers that it asks to be owners.
	OwnerWait = 500 * time.Millisecond
)

// Rows on the move.
const (
	// TreeOwnBytes bounds the rows that a host sends through the tree. More go
	// straight to the proxy.
	TreeOwnBytes = 128 << 10
	// TreeBytes bounds a subtree's merged rows. Past it, the proxy fetches each
	// host's own.
	TreeBytes = 4 << 20
	// StreamDelay is the longest that a running scan holds back rows that the tree
	// could not merge.
	StreamDelay = 200 * time.Millisecond
	// ChunkBytes is the usual most in a message or frame of rows.
	ChunkBytes = 512 << 10
	// ChunkSlots is how many chunks a sender has in flight to one receiver.
	ChunkSlots = 3
	// RowBytes bounds one row, or one aggregate's state, that leaves a peer.
	RowBytes = 256 << 20
	// StagingBytes is about what a put holds while it sorts rows by owner.
	StagingBytes = 8 << 20
	// InboxCreditBytes is how much an inbox holds before it withholds credit, and
	// InboxBytes how much before it has senders try again.
	InboxCreditBytes = 4 << 20
	InboxBytes       = 32 << 20
	// AssemblyBytes bounds the parts of large rows that an inbox holds.
	AssemblyBytes = 1 << 30
	// BroadcastBytes bounds a broadcast, compressed.
	BroadcastBytes = 128 << 20
	// LookupBytes is about the most rows that one reply to a lookup carries.
	LookupBytes = 8 << 20
	// Lookups bounds the lookups that a peer works on at once, and LookupCalls
	// those that one worker has in flight.
	Lookups     = 16
	LookupCalls = 16
	// PinnedTables bounds the tables whose layout a proxy remembers.
	PinnedTables = 64
	// OpenTableTime is how long a peer keeps a published table open after its last use.
	OpenTableTime = 10 * time.Second
	// InputBytes bounds the client's own tables in one query.
	InputBytes = 512 << 20
)

// Clients.
const (
	// Clients bounds a peer's open client connections.
	Clients = 1024
	// Handshake bounds the time to connect and authenticate.
	Handshake = 10 * time.Second
	// TableWait bounds the time that a proxy takes to describe a published table.
	TableWait = 30 * time.Second
	// ClientIdle is how long a proxy waits for a client that has no query running.
	ClientIdle = 10 * time.Minute
	// ProxyPulse is how often a proxy shows a waiting client that it is alive, and
	// ProxySilence how long the client waits without a byte from it.
	ProxyPulse   = 5 * time.Second
	ProxySilence = 30 * time.Second
	// QueryFrameBytes bounds a signed query.
	QueryFrameBytes = PlanBytes + 1<<20
	// FrameBytes bounds any other frame.
	FrameBytes = RowBytes + ChunkBytes
)

// UnbudgetedMemory is what a process is expected to need beside its queries'
// budgets: buffers, plans and the runtime.
const UnbudgetedMemory = 48 << 20
