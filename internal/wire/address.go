package wire

import (
	"net"
	"strings"
)

// DefaultPort is where a peer listens unless it is told otherwise.
const DefaultPort = "7470"

// WithPort adds the default port to an address that has none.
func WithPort(addr string) string {
	addr = strings.TrimSpace(addr)
	if _, _, err := net.SplitHostPort(addr); err == nil {
		return addr
	}
	return net.JoinHostPort(strings.Trim(addr, "[]"), DefaultPort)
}
