package dht

import (
	"crypto/sha256"
	"errors"
	"time"

	"github.com/pierql/pier/vri"
)

// ErrUnreachable marks a call whose callee fell silent or restarted.
var ErrUnreachable = errors.New("peer is unreachable")

type DHT struct{ self vri.Peer }

type Request struct {
	From vri.PeerID
	Body []byte
}

type Gatherer interface {
	Answer(r *Request)
	Combine(body []byte, parts [][]byte, done func([]byte))
}

func New(rt vri.Runtime, net vri.Network, table Table) *DHT { return &DHT{self: net.Self()} }
func Alone(rt vri.Runtime) *DHT                             { return &DHT{} }
func KeyOf(id vri.PeerID) Key                               { return sha256.Sum256([]byte(id)) }
func (d *DHT) Self() vri.Peer                               { return d.self }
func (d *DHT) Learn(p vri.Peer)                             {}
func (d *DHT) NextHop(key Key) (vri.PeerID, bool)           { return "", false }
func (d *DHT) Suspected(id vri.PeerID) bool                 { return false }
func (d *DHT) LastHeard(id vri.PeerID) time.Time            { return time.Time{} }
func (d *DHT) Serve(svc Service, handler func(*Request))    {}
func (d *DHT) Call(to vri.PeerID, svc Service, lane vri.Lane, body []byte, done func(reply []byte, err error)) (cancel func()) {
	return nil
}
func (d *DHT) Ping(to vri.PeerID, done func(error)) (cancel func()) { return nil }
func (d *DHT) ServeGather(svc Service, g Gatherer)                  {}
func (d *DHT) Gather(svc Service, body []byte, part func(reply []byte), done func()) (cancel func()) {
	return nil
}
func (d *DHT) Broadcast(svc Service, body []byte, done func()) {}
func (r *Request) Reply(body []byte)                           {}
func (r *Request) Fail(err error)                              {}
func (r *Request) OnCancel(f func())                           {}
