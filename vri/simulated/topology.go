package simulated

import "time"

// Link is one direction of a line between two machines.
type Link struct {
	Latency       time.Duration
	BitsPerSecond int64

	lanes   [2]queue
	sending bool
}

// Topology gives the links from one host to another. It returns the same Link for
// the same line each time.
type Topology func(from, to *Host) []*Link

// lines makes each link when it is first used.
type lines map[line]*Link

// line names a link by its level in the network and its ends. A hub has no number.
type line struct{ level, from, to int }

const hub = -1

func (l lines) get(name line, latency time.Duration, bitsPerSecond int64) *Link {
	if l[name] == nil {
		l[name] = &Link{Latency: latency, BitsPerSecond: bitsPerSecond}
	}
	return l[name]
}

// Star joins every host to one hub, so that all pairs have the same round trip.
func Star(roundTrip time.Duration, bitsPerSecond int64) Topology {
	l := lines{}
	return func(from, to *Host) []*Link {
		return []*Link{
			l.get(line{0, from.Index, hub}, roundTrip/4, bitsPerSecond),
			l.get(line{0, hub, to.Index}, roundTrip/4, bitsPerSecond),
		}
	}
}

// TransitStub is a small internet: four transit domains of ten routers, all joined
// to each other, with three stub networks on each router. Hosts are dealt to the
// stubs in turn. A stub's link is ten times as fast as a host's, and a link between
// routers a hundred times.
func TransitStub(bitsPerSecond int64) Topology {
	const (
		domains, routersInDomain, stubsOnRouter = 4, 10, 3

		routers      = domains * routersInDomain
		stubs        = routers * stubsOnRouter
		hostLatency  = time.Millisecond
		stubLatency  = 10 * time.Millisecond
		withinDomain = 20 * time.Millisecond
		acrossDomain = 50 * time.Millisecond
	)
	l := lines{}
	return func(from, to *Host) []*Link {
		path := []*Link{l.get(line{0, from.Index, hub}, hostLatency, bitsPerSecond)}
		if stubA, stubB := from.Index%stubs, to.Index%stubs; stubA != stubB {
			path = append(path, l.get(line{1, stubA, hub}, stubLatency, 10*bitsPerSecond))
			if a, b := stubA%routers, stubB%routers; a%domains != b%domains {
				path = append(path, l.get(line{2, a, b}, acrossDomain, 100*bitsPerSecond))
			} else if a != b {
				path = append(path, l.get(line{2, a, b}, withinDomain, 100*bitsPerSecond))
			}
			path = append(path, l.get(line{1, hub, stubB}, stubLatency, 10*bitsPerSecond))
		}
		return append(path, l.get(line{0, hub, to.Index}, hostLatency, bitsPerSecond))
	}
}
