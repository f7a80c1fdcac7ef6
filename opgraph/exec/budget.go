package exec

// Budget is the memory that one query may use on one peer.
type Budget struct{}
