package client

import (
	"crypto/rand"
	"time"
)

// Simulation is a Transport into a simulated fleet. It supplies the clock and the
// ids of queries, and its connections are never kept idle, so that a seed replays
// a run. KeepAlive and KeepPublished do not work over one.
type Simulation interface {
	Transport
	Now() time.Time
	FillID(id []byte)
}

func (c *Client) now() time.Time {
	if s, ok := c.transport.(Simulation); ok {
		return s.Now()
	}
	return time.Now()
}

func (c *Client) newQueryID() []byte {
	id := make([]byte, 16)
	if s, ok := c.transport.(Simulation); ok {
		s.FillID(id)
	} else {
		_, _ = rand.Read(id) // It never fails.
	}
	return id
}
