// Package node is a query's life on a peer: the proxy that a client speaks to,
// dissemination, the exchange of rows, recovery and coverage.
//
// The proxy asks for each sink of a plan separately, as a stage. Every answer
// lists the hosts that it accounts for, and the proxy applies it only if it has
// accounted for none of them yet. So no row counts twice, however answers were
// rerouted, and a host that no answer lists is asked directly and then named.
//
// Methods run on the node's loop unless their comment says that they run in a
// task.
package node

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/published"
	"github.com/pierql/pier/roster"
	"github.com/pierql/pier/vri"
)

const (
	askService    dht.Service = "ask"
	treeService   dht.Service = "tree"
	chunkService  dht.Service = "chunk"
	sealService   dht.Service = "seal"
	pullService   dht.Service = "pull"
	stopService   dht.Service = "stop"
	clockService  dht.Service = "clock"
	lookupService dht.Service = "lookup"
	arriveService dht.Service = "arrive"
)

// Config is what a node is made of.
type Config struct {
	Runtime vri.Runtime
	DHT     *dht.DHT
	// Members returns the roster, this host included, as an immutable snapshot.
	Members func() []roster.Member
	Host    *access.Host
	Labels  map[string]string
	// Sources are the tables, other than hosts and published, which the node adds.
	Sources []access.Source
	// Published holds the published tables. It is nil where there is no fleet.
	Published *published.Store
	// Verify checks that an operator signed a query.
	Verify func(certificate, query, signature []byte, now time.Time) (operator string, err error)
	// Memory is a query's budget here, unless it sets its own, and MaxMemory the
	// most that it may set. Zero gives the default for either.
	Memory, MaxMemory int64
}

// Node runs queries on one peer.
type Node struct {
	cfg     Config
	rt      vri.Runtime
	dht     *dht.DHT
	self    vri.PeerID
	id      hostID
	sources map[string]access.Source
	tables  []opgraph.Table
	queries map[string]*query
	ended   endedQueries

	// open holds the published tables in use, by their encoded pins.
	open map[string]*openTable
	// lastPinned spares the proxy reading unchanged manifests for each query.
	lastPinned map[string]*pinnedTable
	// lookups counts the lookups being answered.
	lookups    int
	lookupDone signal
}

// New makes a node and has it serve the overlay's requests.
func New(cfg Config) *Node {
	n := &Node{
		cfg: cfg, rt: cfg.Runtime, dht: cfg.DHT, self: cfg.DHT.Self().ID, id: idOf(cfg.DHT.Self().ID),
		sources: map[string]access.Source{}, queries: map[string]*query{},
		open: map[string]*openTable{}, lastPinned: map[string]*pinnedTable{},
	}
	for _, source := range append([]access.Source{hostsTable{n}, publishedTable{n}}, cfg.Sources...) {
		info := source.Info()
		n.sources[info.Name] = source
		n.tables = append(n.tables, opgraph.Table{
			Name: info.Name, Columns: info.Columns, Options: info.Options, ProxyOnly: info.ProxyOnly,
		})
	}
	serve(n, askService, n.onAsk)
	serve(n, chunkService, n.onChunk)
	serve(n, sealService, n.onSeal)
	serve(n, pullService, n.onPull)
	serve(n, stopService, n.onStop)
	serve(n, lookupService, n.onLookup)
	serve(n, arriveService, n.onArrive)
	n.dht.Serve(clockService, n.onClock)
	n.dht.ServeGather(treeService, tree{n})
	return n
}

// Hello tells a client what it needs to compile and sign a query.
func (n *Node) Hello() *wire.Hello {
	hello := &wire.Hello{Version: wire.Version, Peer: []byte(n.self), Hosts: uint32(len(n.cfg.Members()))}
	for _, t := range n.tables {
		hello.Tables = append(hello.Tables, &wire.TableInfo{
			Name: t.Name, Columns: wire.FromSchema(t.Columns), Options: t.Options, ProxyOnly: t.ProxyOnly,
		})
	}
	return hello
}

// Published is the store of published tables, or nil where there is no fleet.
func (n *Node) Published() *published.Store { return n.cfg.Published }

// Close ends every query.
func (n *Node) Close() {
	for _, id := range slices.Sorted(maps.Keys(n.queries)) {
		n.queries[id].end()
	}
}

// Queries is how many queries the peer holds state for.
func (n *Node) Queries() int { return len(n.queries) }

// hostID stands for a host in an answer. Among 10,000 hosts, the chance that
// two share one is 3 in a million million.
type hostID = uint64

func idOf(peer vri.PeerID) hostID {
	key := dht.KeyOf(peer)
	return binary.BigEndian.Uint64(key[:])
}

func (n *Node) nameOf(id hostID) string {
	for _, m := range n.cfg.Members() {
		if idOf(m.Peer.ID) == id {
			return m.Name
		}
	}
	return fmt.Sprintf("host %016x", id)
}

// message is a pointer to the protobuf message M.
type message[M any] interface {
	*M
	proto.Message
}

func serve[M any, P message[M]](n *Node, service dht.Service, handle func(*dht.Request, P)) {
	n.dht.Serve(service, func(r *dht.Request) { decodeRequest(r, handle) })
}

func decodeRequest[M any, P message[M]](r *dht.Request, handle func(*dht.Request, P)) {
	msg := P(new(M))
	if err := proto.Unmarshal(r.Body, msg); err != nil {
		r.Fail(err)
		return
	}
	handle(r, msg)
}

// decodeReply adapts a handler of messages to a call's completion.
func decodeReply[M any, P message[M]](handle func(P, error)) func([]byte, error) {
	return func(reply []byte, err error) {
		msg := P(new(M))
		if err == nil {
			err = proto.Unmarshal(reply, msg)
		}
		handle(msg, err)
	}
}
