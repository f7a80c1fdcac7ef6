package roster

import (
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri"
)

const (
	syncService dht.Service = "roster/sync"
	newsService dht.Service = "roster/news"
)

func decodeExchange(body []byte) (*wire.RosterExchange, []*record, error) {
	in := new(wire.RosterExchange)
	if proto.Unmarshal(body, in) != nil || len(in.Digests) != 0 && len(in.Digests) != shards {
		return nil, nil, errors.New("a message about the roster is malformed")
	}
	records := make([]*record, len(in.Records))
	for i, encoded := range in.Records {
		var err error
		if records[i], err = decodeRecord(encoded); err != nil {
			return nil, nil, err
		}
	}
	return in, records, nil
}

// sync reconciles the roster with a peer's. It sends this peer's record and its
// digests, takes in the shards that differ, and sends back what they lacked.
// Whatever it sends is on the peer's disk by the time done is called. same says
// that no shard differed.
func (r *Roster) sync(peer vri.PeerID, done func(same bool, err error)) {
	request := &wire.RosterExchange{Records: [][]byte{r.self.encoded}, Digests: r.digests[:]}
	r.dht.Call(peer, syncService, vri.Control, wire.Marshal(request), func(body []byte, err error) {
		if err != nil {
			done(false, err)
			return
		}
		reply, records, err := decodeExchange(body)
		if err != nil {
			done(false, err)
			return
		}
		if r.merge(records) {
			r.saveLater()
		}
		r.join.reconciled = r.join.reconciled || peer != r.self.Peer.ID
		if reply.Shards == 0 {
			done(true, nil)
			return
		}
		theirs := map[string]*record{}
		for _, rec := range records {
			theirs[rec.Name] = rec
		}
		lacking := new(wire.RosterExchange)
		for _, rec := range r.inShards(reply.Shards) {
			if old := theirs[rec.Name]; old == nil && !rec.gone || old != nil && rec.supersedes(old) {
				lacking.Records = append(lacking.Records, rec.encoded)
			}
		}
		if len(lacking.Records) == 0 {
			done(false, nil)
			return
		}
		r.dht.Call(peer, syncService, vri.Control, wire.Marshal(lacking), func(_ []byte, err error) { done(false, err) })
	})
}

func (r *Roster) inShards(mask uint64) []*record {
	if mask == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.records), func(rec *record) bool { return mask&(1<<rec.shard) == 0 })
}

func (r *Roster) serveSync(request *dht.Request) {
	in, records, err := decodeExchange(request.Body)
	if err != nil {
		request.Fail(err)
		return
	}
	r.merge(records)
	r.save(func(err error) {
		if err != nil {
			request.Fail(err)
			return
		}
		reply := &wire.RosterExchange{Shards: r.differing(in.Digests)}
		for _, rec := range r.inShards(reply.Shards) {
			reply.Records = append(reply.Records, rec.encoded)
		}
		request.Reply(wire.Marshal(reply))
	})
}

// differing picks the shards whose digests differ, as many as fit in one reply.
func (r *Roster) differing(digests []uint64) (mask uint64) {
	if slices.Equal(digests, r.digests[:]) {
		return 0
	}
	var sizes [shards]int
	for _, rec := range r.records {
		sizes[rec.shard] += len(rec.encoded)
	}
	total := 0
	for shard, digest := range digests {
		if digest != r.digests[shard] && total < limits.RosterBatchBytes {
			mask |= 1 << shard
			total += sizes[shard]
		}
	}
	return mask
}

// announce broadcasts a record.
func (r *Roster) announce(rec *record) {
	r.dht.Broadcast(newsService, wire.Marshal(&wire.RosterExchange{Records: [][]byte{rec.encoded}}), nil)
}

func (r *Roster) serveNews(request *dht.Request) {
	if _, records, err := decodeExchange(request.Body); err == nil {
		r.merge(records)
		r.saveLater()
	}
	request.Reply(nil)
}

// gossip reconciles with one random member after another. It hurries while it
// finds differences, as it does after a partition.
func (r *Roster) gossip(wait time.Duration) {
	r.rt.After(r.dht.Jitter(wait), func() {
		members := r.Members()
		r.sync(members[r.rt.Rand().IntN(len(members))].Peer.ID, func(same bool, err error) {
			if same || err != nil {
				r.gossip(limits.RosterSyncInterval)
			} else {
				r.gossip(time.Second)
			}
		})
	})
}
