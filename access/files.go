package access

// Files opens the files that a host allows.
type Files struct{}
