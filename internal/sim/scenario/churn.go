package scenario

import (
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/pierql/pier/internal/sim"
	"github.com/pierql/pier/softstate"
)

const (
	churnNamespace = "churn"
	objectsForPeer = 2
	// The fleet churns for churnWarmUp before recall is sampled for churnSpan.
	churnWarmUp, churnSpan = 2 * time.Minute, 4 * time.Minute
	samplePeriod           = 200 * time.Millisecond
	// An object is sought only once its publisher has had this long to put it.
	timeToPut = 10 * time.Second
)

func churn() Scenario {
	return Scenario{
		Name: "churn", Title: "Recall of soft state against churn", Peers: 64,
		X:        Axis{Name: "churn", Label: "Peers replaced each minute (%)"},
		Measures: []Axis{{Name: "recall", Label: "Live publishers' objects found (%)", Zoom: true}},
		run: func(r *Result) error {
			if r.Peers <= sim.Seeds {
				return fmt.Errorf("it needs more than %d peers", sim.Seeds)
			}
			for _, replicas := range []int{1, 3} {
				for _, renewal := range []time.Duration{30 * time.Second, 2 * time.Minute} {
					if err := r.recallAtEachRate(replicas, renewal); err != nil {
						return err
					}
				}
			}
			return nil
		},
	}
}

func (r *Result) recallAtEachRate(replicas int, renewal time.Duration) error {
	cfg := r.cfg
	cfg.Joining, cfg.Replicas = true, replicas
	series := fmt.Sprintf("%s, renewed every %.0f s", english.Plural(replicas, "replica", ""), renewal.Seconds())
	for _, percent := range []float64{0, 5, 10, 20} {
		err := r.withFleet(cfg, func(f *sim.Fleet) error {
			recall, err := (&churning{Fleet: f, renewal: renewal}).recall(percent)
			if err == nil {
				r.add(series, percent, recall)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// churning is a fleet in which peers crash for good and new ones take their places.
// The seeds never crash.
type churning struct {
	*sim.Fleet
	renewal time.Duration
	// publishers are the peers that have had time to put their objects.
	publishers    []*sim.Peer
	sought, found int
}

func (c *churning) recall(percentInMinute float64) (float64, error) {
	for _, p := range c.Peers {
		c.publish(p)
	}
	if percentInMinute > 0 {
		c.replaceEvery(time.Duration(float64(time.Minute) * 100 / percentInMinute / float64(len(c.Peers))))
	}
	c.Run(churnWarmUp)
	for range churnSpan / samplePeriod {
		c.seek()
		c.Run(samplePeriod)
	}
	if c.sought == 0 {
		return 0, errors.New("no object was sought")
	}
	return 100 * float64(c.found) / float64(c.sought), nil
}

func objectKey(p *sim.Peer, n int) string { return fmt.Sprint(p.Name, "/", n) }

func (c *churning) publish(p *sim.Peer) {
	if !p.Ready() {
		p.Runtime.After(time.Second, func() { c.publish(p) })
		return
	}
	for n := range objectsForPeer {
		p.Store.Publish(softstate.Name{Namespace: churnNamespace, Key: objectKey(p, n)}, nil, c.renewal*softstate.Renewals)
	}
	c.After(timeToPut, func() { c.publishers = append(c.publishers, p) })
}

func (c *churning) replaceEvery(mean time.Duration) {
	c.After(time.Duration(c.Rand().ExpFloat64()*float64(mean)), func() {
		mortal := c.Live()[sim.Seeds:]
		mortal[c.Rand().IntN(len(mortal))].Crash()
		c.publish(c.Join())
		c.replaceEvery(mean)
	})
}

// seek has one live publisher get an object of another.
func (c *churning) seek() {
	pick := func() *sim.Peer {
		for {
			if p := c.publishers[c.Rand().IntN(len(c.publishers))]; p.Up() {
				return p
			}
		}
	}
	if len(c.publishers) == 0 {
		return
	}
	pick().Store.Get(churnNamespace, objectKey(pick(), c.Rand().IntN(objectsForPeer)), func(objects []softstate.Object, _ error) {
		c.sought++
		c.found += len(objects)
	})
}
