package node

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri"
)

const queryIDBytes = 16

// query is this peer's part in a query, from its admission to its end.
type query struct {
	n      *Node
	id     string
	signed *wire.SignedQuery
	spec   *wire.Query

	// Once planned is notified, plan or err is set. An ended query has err.
	plan    *plan
	err     error
	planned signal

	attempt *attempt
	// proxy is set on the peer that the client spoke to.
	proxy *proxy

	askers int
	lease  vri.Timer
	expiry vri.Timer
}

// admit returns the query that an operator signed, and starts to plan it if it
// is new here.
func (n *Node) admit(signed *wire.SignedQuery) (*query, error) {
	spec := &wire.Query{}
	if err := proto.Unmarshal(signed.GetQuery(), spec); err != nil {
		return nil, fmt.Errorf("the query is malformed or was altered: %w", err)
	}
	known := n.queries[string(spec.Id)]
	if known != nil && bytes.Equal(known.signed.Query, signed.GetQuery()) {
		return known, nil
	}
	now := n.rt.Now()
	if _, err := n.cfg.Verify(signed.GetCertificate(), signed.GetQuery(), signed.GetSignature(), now); err != nil {
		return nil, err
	}
	if err := checkSpec(spec, now); err != nil {
		return nil, err
	}
	switch {
	case known != nil || n.ended.has(string(spec.Id), time.Unix(0, spec.Now)):
		return nil, errors.New("a query with this id has already run here, or was given up while its proxy was silent")
	case len(n.queries) >= limits.Queries:
		return nil, fmt.Errorf("%s already holds %d queries; try again later", n.cfg.Host.Name, limits.Queries)
	}

	q := &query{n: n, id: string(spec.Id), signed: signed, spec: spec}
	n.queries[q.id] = q
	q.expiry = n.rt.After(q.timeout()+limits.QueryLease, q.end)
	n.rt.Go(func() {
		p, err := n.makePlan(spec)
		n.rt.Post(func() {
			if q.err == nil {
				q.plan, q.err = p, err
				q.planned.notify()
			}
		})
	})
	return q, nil
}

func checkSpec(spec *wire.Query, now time.Time) error {
	expires, timeout := time.Unix(0, spec.Expires).UTC(), time.Duration(spec.TimeoutNanos)
	clock := now.UTC().Format(time.RFC3339)
	switch {
	case spec.Version != wire.Version:
		return fmt.Errorf("the query has protocol version %d and this host speaks %d", spec.Version, wire.Version)
	case len(spec.Id) != queryIDBytes:
		return fmt.Errorf("a query's id must be %d bytes", queryIDBytes)
	case timeout <= 0 || timeout > limits.MaxTimeout:
		return fmt.Errorf("a query's timeout must be above 0 and at most %s", limits.MaxTimeout)
	case spec.BatchRows > limits.MaxBatchRows:
		return fmt.Errorf("batch_rows must be at most %d", limits.MaxBatchRows)
	case now.After(expires.Add(limits.ClockSkew)):
		return fmt.Errorf("the query expired at %s and this host's clock says %s; if it is new, check both clocks",
			expires.Format(time.RFC3339), clock)
	case expires.After(latestExpiry(now)):
		return fmt.Errorf("the query expires at %s, too far ahead of this host's clock, which says %s",
			expires.Format(time.RFC3339), clock)
	}
	return nil
}

func latestExpiry(now time.Time) time.Time { return now.Add(limits.MaxTimeout + limits.ClockSkew) }

func (q *query) timeout() time.Duration { return time.Duration(q.spec.TimeoutNanos) }

// whenPlanned calls f once the query has a plan, or never will.
func (q *query) whenPlanned(f func(error)) {
	q.planned.when(func() bool {
		if q.plan == nil && q.err == nil {
			return false
		}
		f(q.err)
		return true
	})
}

// hold renews the query's lease until release is called.
func (q *query) hold() (release func()) {
	q.askers++
	if q.lease != nil {
		q.lease.Stop()
	}
	released := false
	return func() {
		if released {
			return
		}
		released = true
		if q.askers--; q.askers == 0 && q.n.queries[q.id] == q {
			q.lease = q.n.rt.After(limits.QueryLease, q.lapse)
		}
	}
}

// lapse stops work that nobody waits for. Finished answers stay, since a parent
// that dies later has them asked for again.
func (q *query) lapse() {
	if q.attempt == nil || q.attempt.busy() {
		q.end()
		return
	}
	q.attempt.dropBroadcasts()
}

func (q *query) end() {
	n := q.n
	if n.queries[q.id] != q {
		return
	}
	delete(n.queries, q.id)
	n.ended.add(q.id, time.Unix(0, q.spec.Expires), n.rt.Now())
	q.expiry.Stop()
	if q.lease != nil {
		q.lease.Stop()
	}
	q.err = errEnded
	if q.proxy != nil {
		q.proxy.fail(wire.End_FAILED, "the query was stopped on its proxy")
	}
	if q.attempt != nil {
		q.attempt.close()
	}
	q.planned.notify()
}

func (n *Node) onStop(r *dht.Request, stop *wire.Stop) {
	r.Reply(nil)
	now, expires := n.rt.Now(), time.Unix(0, stop.Expires)
	if q := n.queries[string(stop.Query)]; q != nil {
		q.end()
	} else if len(stop.Query) == queryIDBytes && !expires.After(latestExpiry(now)) {
		// The stop may have overtaken the query.
		n.ended.add(string(stop.Query), expires, now)
	}
}
