package roster

import (
	"time"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/softstate"
	"github.com/pierql/pier/vri"
)

type Member struct {
	Peer        vri.Peer
	Name        string
	Labels      map[string]string
	Version, OS string
	Seen        time.Time
}

type Roster struct{ members []Member }

func New(rt vri.Runtime, d *dht.DHT, store *softstate.Store, self Member) (*Roster, error) {
	return &Roster{}, nil
}

// Fixed returns a roster that never changes. It keeps members, which must be sorted by name.
func Fixed(members []Member) *Roster                            { return &Roster{members: members} }
func (r *Roster) Members() []Member                             { return r.members }
func (r *Roster) Join(met []vri.Peer, others int, ready func()) {}
