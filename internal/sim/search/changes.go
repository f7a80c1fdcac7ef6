package search

import (
	"context"
	"fmt"
	"time"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/sim"
)

// share is one publisher's part of one table.
type share struct{ table, publisher string }

var shares = []share{{spreadTable, "ann"}, {spreadTable, "bob"}, {replicatedTable, "ann"}}

// publisher makes one change to its share at a time.
type publisher struct {
	user *sim.Operator
	busy bool
	held []held
}

// held is a publication that can be renewed.
type held struct {
	*version
	publication *client.Publication
}

// longLifetime outlasts any run.
const longLifetime = 2 * time.Hour

func (s *scenario) drawChanges() (moments []moment) {
	add := func(at time.Duration, do func(r *run, proxy int)) {
		proxy := s.host()
		s.at(at, func(r *run) { do(r, proxy) })
		moments = append(moments, moment{at, 15 * s.latency, proxy})
	}
	publish := func(at time.Duration, to share) {
		v := version{table: to.table, publisher: to.publisher, rows: pick(s, 0, 3, 8, 8, 16, 30), lifetime: longLifetime}
		if s.oneIn(4) {
			v.lifetime = s.duration(time.Second, 20*time.Second)
		}
		add(at, func(r *run, proxy int) { r.publish(v, proxy) })
	}
	publish(0, shares[0])
	publish(0, shares[2])
	for range s.between(0, 4) {
		at, to := s.duration(20*s.latency, 8*time.Second), pick(s, shares...)
		switch back := pick(s, 0, 0, 1); s.between(0, 3) {
		case 0:
			add(at, func(r *run, proxy int) { r.withdraw(to, proxy) })
		case 1:
			add(at, func(r *run, proxy int) { r.renew(to, back, proxy) })
		default:
			publish(at, to)
		}
	}
	return moments
}

func (r *run) publish(v version, proxy int) {
	v.tag = int64(len(r.changes) + 1)
	rows := tableOf([]string{"src", "dst", "tag"}, v.links(), func(l link) tuple { return tuple{l.src, l.dst, l.tag} })
	opts := client.PublishOptions{Key: "src", Indexes: []string{"dst"}, Replicated: v.table == replicatedTable, Lifetime: v.lifetime, Cores: 1}
	r.change(fmt.Sprintf("publishes %d rows for %v as", v.rows, v.lifetime), &v, proxy, func(ctx context.Context, p *publisher) error {
		publication, err := p.user.Client.Publish(ctx, v.table, rows, opts)
		if err == nil {
			p.held = append(p.held, held{&v, publication})
		}
		return err
	})
}

func (r *run) withdraw(from share, proxy int) {
	v := &version{table: from.table, publisher: from.publisher, tag: int64(len(r.changes) + 1), withdrawal: true}
	r.change("withdraws as", v, proxy, func(ctx context.Context, p *publisher) error { return p.user.Client.Withdraw(ctx, v.table) })
}

// renew renews the last publication, or an earlier one, which must not come back.
func (r *run) renew(of share, back, proxy int) {
	p := r.publishers[of]
	if p == nil || len(p.held) <= back {
		return
	}
	old := p.held[len(p.held)-1-back]
	r.change("renews", old.version, proxy, func(ctx context.Context, _ *publisher) error {
		_, err := old.publication.Renew(ctx)
		return err
	})
}

func (r *run) change(verb string, v *version, proxy int, work func(context.Context, *publisher) error) {
	to, via := share{v.table, v.publisher}, r.fleet.Peers[proxy]
	if r.publishers[to] == nil {
		r.publishers[to] = &publisher{user: r.fleet.Operator(v.publisher, via)}
	}
	p := r.publishers[to]
	if p.busy || !via.Ready() {
		return
	}
	p.busy, p.user.Via = true, via
	c := &change{version: v, span: r.open(), proxy: proxy}
	r.changes = append(r.changes, c)
	r.log("%s %s version %d of %s through %d", v.publisher, verb, v.tag, v.table, proxy)
	job := p.user.Go(func(ctx context.Context) error { return work(ctx, p) })
	r.await(job, func() {
		p.busy, c.to, c.err = false, job.Ended, job.Err
		r.log("the change to version %d ends with error %v", v.tag, c.err)
		r.count("change")
	})
}
