package kad

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peerstore"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/multiformats/go-multistream"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/vri"
)

const (
	// openAttempts allows for connections that turn out to be stale.
	openAttempts = 3
	writeBuffer  = 8 << 10
)

var errOverflow = fmt.Errorf("the peer is not keeping up: over %d MB is waiting to be sent to it", limits.SendQueueBytes>>20)

// outbox is the sending end of a lane, with a goroutine that drains it.
type outbox struct {
	link   *link
	lane   vri.Lane
	filled signal
	news   signal // of a connection or an address

	// Guarded by the network's lock.
	queue [][]byte
	cost  int // of the queue and of what is being written
}

func (l *link) send(lane vri.Lane, msg []byte) {
	o := l.outboxes[lane]
	if o == nil {
		o = &outbox{link: l, lane: lane, filled: newSignal(), news: newSignal()}
		l.outboxes[lane] = o
		go func() { l.fail(o.run()) }()
	}
	switch o.cost += cost(msg); {
	case len(msg) > limits.MessageBytes:
		l.end(errTooLarge(uint64(len(msg))))
	case o.cost > limits.SendQueueBytes:
		l.end(errOverflow)
	default:
		o.queue = append(o.queue, msg)
		o.filled.raise()
	}
}

// run writes until the link ends or should. While the lane is in use, its
// connection is not closed to make room for others.
func (o *outbox) run() error {
	s, err := o.open()
	if err != nil {
		return err
	}
	trimmer, tag := o.link.net.host.ConnManager(), s.ID()
	defer trimmer.Unprotect(o.link.peer, tag)
	idle := time.NewTicker(limits.LaneIdle)
	defer idle.Stop()
	w := bufio.NewWriterSize(s, writeBuffer)
	for active := false; ; {
		select {
		case <-o.filled:
			if !active {
				active = true
				trimmer.Protect(o.link.peer, tag)
			}
			if err := o.flush(w); err != nil {
				return fmt.Errorf("%w: %w", errDisconnected, err)
			}
		case <-idle.C:
			if !active {
				trimmer.Unprotect(o.link.peer, tag)
			}
			active = false
		case <-o.link.ctx.Done():
			return nil
		}
	}
}

// flush writes all that is queued, in as few packets as it can.
func (o *outbox) flush(w *bufio.Writer) error {
	mu := &o.link.net.mu
	mu.Lock()
	msgs, taken := o.queue, o.cost
	o.queue = nil
	mu.Unlock()
	if len(msgs) == 0 || o.link.ctx.Err() != nil {
		return nil
	}
	err := writeMessages(w, msgs)
	mu.Lock()
	o.cost -= taken
	mu.Unlock()
	return err
}

// open waits for the peer to accept the lane before any message is written. Up to
// then, a stale connection can be swapped for a fresh one and nothing is lost.
func (o *outbox) open() (network.Stream, error) {
	ctx, cancel := context.WithTimeout(withoutBackoff(o.link.ctx), limits.DialTimeout)
	defer cancel()
	for attempt := 1; ; attempt++ {
		c, err := o.connect(ctx)
		if err != nil {
			return nil, dialFailure(err)
		}
		s, err := o.negotiate(ctx, c)
		switch {
		case err == nil:
			return s, nil
		case errors.Is(err, multistream.ErrNotSupported[protocol.ID]{}):
			return nil, errors.New("the peer runs a release of Pier with another protocol")
		case o.link.ctx.Err() != nil:
			return nil, err
		}
		_ = c.Close()
		if attempt == openAttempts || ctx.Err() != nil {
			return nil, fmt.Errorf("the peer did not accept a stream: %w", err)
		}
	}
}

func (o *outbox) negotiate(ctx context.Context, c network.Conn) (network.Stream, error) {
	s, err := c.NewStream(ctx)
	if err != nil {
		return nil, err
	}
	keep := context.AfterFunc(ctx, func() { _ = s.Reset() })
	if err := multistream.SelectProtoOrFail(laneProtocols[o.lane], s); err != nil {
		return nil, err
	}
	n := o.link.net
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.links[o.link.peer] != o.link || !n.usable(c) || !keep() {
		// The peer has taken the stream into its link, and must see that end.
		n.retire(c)
		return nil, errDisconnected
	}
	o.link.use(c)
	return s, nil
}

// connect returns a connection, ours or the peer's, whichever comes first. A dial
// to where a peer used to be must not hold up its return from elsewhere.
func (o *outbox) connect(ctx context.Context) (network.Conn, error) {
	n, id := o.link.net, o.link.peer
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for {
		if c := o.existingConn(); c != nil {
			return c, nil
		}
		n.host.Peerstore().AddAddrs(id, n.learnedAddrs(id), peerstore.TempAddrTTL)
		var conn network.Conn
		dialled := make(chan error, 1)
		go func() {
			var err error
			conn, err = n.host.Network().DialPeer(ctx, id)
			dialled <- err
		}()
		select {
		case err := <-dialled:
			return conn, err
		case <-o.news:
		}
	}
}

// existingConn also finishes closing retired connections, lest a dial return one.
func (o *outbox) existingConn() network.Conn {
	n := o.link.net
	for _, c := range n.host.Network().ConnsToPeer(o.link.peer) {
		n.mu.Lock()
		usable := n.usable(c)
		n.mu.Unlock()
		if usable {
			return c
		}
		_ = c.Close()
	}
	return nil
}

// dialFailure puts libp2p's error, which runs to a line for each address, briefly.
func dialFailure(err error) error {
	var dial *swarm.DialError
	switch {
	case errors.Is(err, swarm.ErrNoAddresses):
		return errors.New("the peer's address is not known")
	case errors.Is(err, context.DeadlineExceeded):
		return errNoAnswer
	case errors.As(err, &dial) && len(dial.DialErrors) > 0:
		addr, _ := addrPort(dial.DialErrors[0].Address)
		return fmt.Errorf("cannot connect to %s: %w", addr, dial.DialErrors[0].Cause)
	default:
		return fmt.Errorf("cannot connect: %w", err)
	}
}
