package limits

import "time"

// Calls between peers.
const (
	// CallBytes bounds the body of a request or a reply.
	CallBytes = 128 << 20
	// PieceBytes is the most of a body that one message carries.
	PieceBytes = 1 << 20
	// WindowBytes is how much may be unacknowledged on a lane before the rest
	// waits. It keeps well within SendQueueBytes.
	WindowBytes = 16 << 20
	// CallControlBytes is the largest body that travels on the control lane.
	CallControlBytes = 64 << 10
	// CallErrorBytes bounds the text of a callee's error.
	CallErrorBytes = 16 << 10
	// OpenCalls bounds the calls from one peer to another that are open at once.
	OpenCalls = 1 << 16
	// UnackedBytes bounds what is kept for one peer until it acknowledges it.
	UnackedBytes = 256 << 20
	// IdleUnackedBytes is how much of that may wait for the next message to
	// carry the acknowledgement, without one being asked for.
	IdleUnackedBytes = 8 << 10
	// RouteHops bounds the length of a route.
	RouteHops = 64
	// Handovers bounds the peers that are given one key range, or one hop of a
	// route, in turn.
	Handovers = 8
	// LightTreeBytes is the largest request for which a tree is made wide, and does
	// not wait for silent peers at its edge.
	LightTreeBytes = 8 << 10
)

// Failure detection.
const (
	// DetectorTick is the failure detector's step, and the longest that the
	// acknowledgement of a request is held back.
	DetectorTick = 50 * time.Millisecond
	// ProbeInterval is the silence after which a watched peer is probed.
	ProbeInterval = 500 * time.Millisecond
	// CalleePatience is the silence after which a callee is taken for dead.
	CalleePatience = 2 * time.Second
	// CallerPatience is the same for a caller. It is longer, since nobody waits
	// on it, and a caller that was only stalled keeps its calls.
	CallerPatience = 5 * time.Second
	// SuspectPatience is the same for a peer that is already suspected.
	SuspectPatience = 500 * time.Millisecond
	// BacklogPatience is the same for any peer, while others are answering late.
	BacklogPatience = 10 * time.Second
	// HandoverDelay, plus two round trips, is the silence after which a peer's
	// stand-ins are probed.
	HandoverDelay = 200 * time.Millisecond
	// TableProbeInterval is the time between probes of idle peers in the table.
	TableProbeInterval = 3 * time.Second
	// SuspectBackoff bounds the time between probes of one suspect.
	SuspectBackoff = 16 * time.Second
	// SuspectProbes bounds the suspects probed in a second.
	SuspectProbes = 4
	// PeerMemory is how long a silent peer is remembered, and probed.
	PeerMemory = 24 * time.Hour
)

// Soft state.
const (
	// SoftReplicas is how many peers hold each object.
	SoftReplicas = 3
	// SoftLifetime bounds the life that a put or a renewal gives an object.
	SoftLifetime = 30 * 24 * time.Hour
	// SoftNameBytes bounds an object's namespace, key and suffix together.
	SoftNameBytes = 4 << 10
	// SoftValueBytes bounds an object's value.
	SoftValueBytes = 4 << 20
	// SoftKeyBytes bounds the objects under one key, which a get returns at once.
	SoftKeyBytes = 16 << 20
	// SoftNamespaceBytes bounds what a peer holds of one namespace.
	SoftNamespaceBytes = 64 << 20
	// SoftStoreBytes bounds all that a peer holds.
	SoftStoreBytes = 256 << 20
	// SoftBatchBytes is the size at which a batch of objects is sent.
	SoftBatchBytes = 1 << 20
	// SoftRepairInterval is the time between comparisons of replicas, when no
	// peer is seen to come or go.
	SoftRepairInterval = time.Minute
)

// The roster.
const (
	// RosterLease is how long a silent host stays on the roster.
	RosterLease = 7 * 24 * time.Hour
	// RosterHosts bounds the roster.
	RosterHosts = 100_000
	// RosterRecordBytes bounds a host's name, addresses and labels together.
	RosterRecordBytes = 16 << 10
	// RosterBatchBytes is the size past which an exchange takes no further shard.
	RosterBatchBytes = 8 << 20
	// RosterGreetings bounds the members that a joining peer calls itself. The
	// rest hear of it by broadcast.
	RosterGreetings = 64
	// RosterJoinRounds bounds the rounds of those calls.
	RosterJoinRounds = 8
	// RosterRejoinWait bounds how long a peer with a stored roster waits for them.
	RosterRejoinWait = 3 * time.Second
	// RosterSyncInterval is the time between comparisons with a random member.
	RosterSyncInterval = 30 * time.Second
)
