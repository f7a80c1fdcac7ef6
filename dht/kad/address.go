package kad

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/transport/quicreuse"
	ma "github.com/multiformats/go-multiaddr"
	"github.com/quic-go/quic-go"

	"github.com/pierql/pier/vri"
)

// resolve turns HOST:PORT into addresses, IPv4 first. An empty host and [::] give
// the unspecified addresses of both families.
func resolve(ctx context.Context, hostPort string) ([]netip.AddrPort, error) {
	host, digits, err := net.SplitHostPort(hostPort)
	port, portErr := strconv.ParseUint(digits, 10, 16)
	if err != nil || portErr != nil {
		return nil, fmt.Errorf("%w, such as 10.0.0.5:7400 or [fd00::5]:7400", ErrBadAddress)
	}
	ips := []netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()}
	if host != "" && host != "::" {
		if ips, err = net.DefaultResolver.LookupNetIP(ctx, "ip", host); err != nil {
			return nil, err
		}
	}
	addrs := make([]netip.AddrPort, len(ips))
	for i, ip := range ips {
		addrs[i] = netip.AddrPortFrom(ip.Unmap(), uint16(port))
	}
	slices.SortStableFunc(addrs, func(a, b netip.AddrPort) int { return a.Addr().BitLen() - b.Addr().BitLen() })
	return addrs, nil
}

func multiaddr(addr netip.AddrPort) ma.Multiaddr {
	m, _ := quicreuse.ToQuicMultiaddr(net.UDPAddrFromAddrPort(addr), quic.Version1) // Every valid address has one.
	return m
}

func addrPort(m ma.Multiaddr) (netip.AddrPort, bool) {
	udp, _, err := quicreuse.FromQuicMultiaddr(m)
	if err != nil {
		return netip.AddrPort{}, false
	}
	return netip.AddrPortFrom(udp.AddrPort().Addr().Unmap(), udp.AddrPort().Port()), true
}

// multiaddrs leaves out whatever is not IP:PORT.
func multiaddrs(texts []string) []ma.Multiaddr {
	var addrs []ma.Multiaddr
	for _, text := range texts {
		if addr, err := netip.ParseAddrPort(text); err == nil {
			addrs = append(addrs, multiaddr(addr))
		}
	}
	return addrs
}

func describe(id peer.ID, addrs []ma.Multiaddr) vri.Peer {
	var texts []string
	for _, m := range addrs {
		if addr, ok := addrPort(m); ok && !addr.Addr().IsUnspecified() {
			texts = append(texts, addr.String())
		}
	}
	slices.Sort(texts)
	return vri.Peer{ID: vri.PeerID(id), Addrs: slices.Compact(texts)}
}
