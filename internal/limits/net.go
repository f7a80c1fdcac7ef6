package limits

import "time"

// Credentials.
const (
	// NameBytes bounds a credential's name. It is the longest DNS name.
	NameBytes = 253
	// CredentialBytes bounds a credential file, and a certificate sent by a peer.
	CredentialBytes = 16 << 10
	// CredentialLifetime is how long a credential is valid, unless it is set otherwise.
	CredentialLifetime = 10 * 365 * 24 * time.Hour
	// AuthorityLifetime is how long a cluster's authority is valid.
	AuthorityLifetime = 30 * 365 * 24 * time.Hour
	// CredentialBackdating lets a host whose clock is behind use a new credential.
	CredentialBackdating = 24 * time.Hour
	// VerifiedCertificates bounds the certificates that a peer remembers checking.
	VerifiedCertificates = 1024
)

// The network between peers.
const (
	// MessageBytes bounds one message.
	MessageBytes = 8 << 20
	// SendQueueBytes bounds what waits to be sent to one peer on one lane.
	SendQueueBytes = 64 << 20
	// UndeliveredBytes bounds what has been read from one lane of one peer and
	// waits for the loop. It may be passed by one message.
	UndeliveredBytes = 256 << 10
	// PeerAddresses bounds the addresses that are taken for one peer at a time.
	PeerAddresses = 16
	// DialTimeout bounds a dial and its handshake.
	DialTimeout = 5 * time.Second
	// LookupTimeout bounds one request of a Kademlia lookup.
	LookupTimeout = 2 * time.Second
	// ResolveTimeout bounds the look-up of a seed's name.
	ResolveTimeout = 15 * time.Second
	// FirstJoinRound bounds how long silent seeds delay the first report of a join.
	FirstJoinRound = time.Second
	// SeedRedial is about how often seeds are dialled once a peer has settled.
	SeedRedial = 30 * time.Second
	// TableRefresh is about how often every bucket of the routing table is refreshed.
	TableRefresh = 10 * time.Minute
	// IdleConnections is how many connections a peer keeps before it closes those
	// that carry no messages and lead to no peer in its routing table.
	IdleConnections = 512
	// LaneIdle is how long after its last message a lane keeps its connection
	// from being closed as idle.
	LaneIdle = 5 * time.Minute
)
