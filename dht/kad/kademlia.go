package kad

import (
	"context"
	"errors"

	kaddht "github.com/libp2p/go-libp2p-kad-dht"
	kadpb "github.com/libp2p/go-libp2p-kad-dht/pb"
	kbucket "github.com/libp2p/go-libp2p-kbucket"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-msgio"
	"github.com/libp2p/go-msgio/pbio"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/vri"
)

const (
	kademliaProtocol = "/pier/kad/1.0.0"
	bucketSize       = 20
)

// newKademlia runs kad-dht for its routing table alone: it stores nothing and
// knows no peers but ours.
func newKademlia(h *quicHost) (*kaddht.IpfsDHT, error) {
	return kaddht.New(h,
		kaddht.ProtocolPrefix("/pier"),
		kaddht.V1ProtocolOverride(kademliaProtocol),
		kaddht.Mode(kaddht.ModeServer),
		kaddht.BucketSize(bucketSize),
		kaddht.DisableValues(),
		kaddht.DisableProviders(),
		kaddht.BootstrapPeers(),
		kaddht.DisableAutoRefresh(), // See keepTableFull.
		kaddht.RoutingTablePersistence(0),
		kaddht.WithCustomMessageSender(func(host.Host, []protocol.ID) kadpb.MessageSenderWithDisconnect { return requester{h} }),
	)
}

// requester sends kad-dht's requests, each on a stream of its own with a short
// deadline. The stock sender waits ten seconds, twice, for a peer that is dead.
type requester struct{ host *quicHost }

func (r requester) SendRequest(ctx context.Context, to peer.ID, request *kadpb.Message) (*kadpb.Message, error) {
	ctx, cancel := context.WithTimeout(withoutBackoff(ctx), limits.LookupTimeout)
	defer cancel()
	s, err := r.host.NewStream(ctx, to, kademliaProtocol)
	if err != nil {
		return nil, err
	}
	// The context ends on every path, so this also frees the stream.
	context.AfterFunc(ctx, func() { _ = s.Reset() })
	if err := pbio.NewDelimitedWriter(s).WriteMsg(request); err != nil {
		return nil, err
	}
	encoded, err := msgio.NewVarintReaderSize(s, network.MessageSizeMax).ReadMsg()
	if err != nil {
		return nil, err
	}
	reply := &kadpb.Message{}
	return reply, kadpb.Unmarshal(encoded, reply)
}

// SendMessage serves only to announce providers, which are off.
func (requester) SendMessage(context.Context, peer.ID, *kadpb.Message) error {
	return errors.ErrUnsupported
}

func (requester) OnDisconnect(context.Context, peer.ID) {}

// table is a dht.Table. kbucket does no I/O, not even to choose whom to evict, and
// holds its lock only while it works in memory, so the loop can call it directly.
type table struct {
	self    peer.ID
	buckets *kbucket.RoutingTable
}

// TableOver makes a dht.Table of a peer's buckets.
func TableOver(self vri.PeerID, buckets *kbucket.RoutingTable) dht.Table {
	return table{peer.ID(self), buckets}
}

func (t table) Nearest(key dht.Key, n int) []vri.PeerID {
	return peerIDs(t.buckets.NearestPeers(key[:], max(0, min(n, t.buckets.Size()))))
}

func (t table) Peers() []vri.PeerID { return peerIDs(t.buckets.ListPeers()) }

func (t table) Add(id vri.PeerID) {
	if peer.ID(id) != t.self {
		_, _ = t.buckets.TryAddPeer(peer.ID(id), true, false) // A full bucket declines the offer.
	}
}

func (t table) Remove(id vri.PeerID) { t.buckets.RemovePeer(peer.ID(id)) }

func peerIDs(ids []peer.ID) []vri.PeerID {
	converted := make([]vri.PeerID, len(ids))
	for i, id := range ids {
		converted[i] = vri.PeerID(id)
	}
	return converted
}
