// Package pcap reads packet captures, pcap and pcapng, as the table pcap.
//
// A packet is decoded only as deep as the wanted columns lie, into offsets from
// which each column is then filled. The unprefixed columns describe the
// outermost IP header and the transport header directly on it. DNS and TLS are
// read from the innermost one, and never from a packet that an ICMP error quotes.
package pcap

import (
	"context"
	"fmt"
	"slices"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/access/split"
	"github.com/pierql/pier/opgraph/batch"
)

// Source is the table pcap.
var Source access.Source = source{}

type source struct{}

func (source) Info() access.Info {
	var schema batch.Schema
	for _, c := range columns {
		schema = append(schema, batch.Column{Name: c.name, Type: c.typ})
	}
	return access.Info{Name: "pcap", Columns: append(schema,
		batch.Column{Name: access.HostColumn, Type: batch.TextType},
		batch.Column{Name: access.FileColumn, Type: batch.TextType},
	)}
}

func (source) Scan(ctx context.Context, req *access.Request) (access.Stats, error) {
	want := wantedBy(req.Columns)
	blocks := make([]block, req.Workers.Cores())
	return access.Read(ctx, req, nil, func(scan *access.Scan) error {
		return split.Each(scan, req, func(crew *split.Crew) error {
			c := &capture{Crew: crew, want: want, blocks: blocks}
			return crew.Records(split.Format{Cut: c.cut, Parse: c.parse})
		})
	})
}

// wanted is what a scan must decode.
type wanted struct {
	columns    []*column // by position; nil for host and _file
	depth      depth
	time       bool
	dns, hello bool
}

func wantedBy(schema batch.Schema) *wanted {
	want := &wanted{columns: make([]*column, len(schema))}
	for i, asked := range schema {
		if at := slices.IndexFunc(columns[:], func(c column) bool { return c.name == asked.Name }); at >= 0 {
			c := &columns[at]
			want.columns[i], want.depth = c, max(want.depth, c.depth)
			want.time = want.time || c.name == "ts"
			want.dns = want.dns || c.depth == atDNS
			want.hello = want.hello || c.name == "tls_sni"
		}
	}
	return want
}

// block is the packets that one worker is reading.
type block struct {
	frames []frame
	names  []serverName
	arena  batch.Arena
	rows   rows
}

// serverName is the name in the ClientHello that a block's frame completes.
type serverName struct {
	frame int
	name  string
}

// capture is the reading of one file.
type capture struct {
	*split.Crew
	want   *wanted
	blocks []block // by worker

	walker  walker
	hellos  hellos
	packets int
}

func (c *capture) cut(worker int, data []byte, last bool) (whole int, err error) {
	b := &c.blocks[worker]
	b.frames, whole, err = c.walker.walk(data, b.frames[:0])
	c.packets += len(b.frames)
	if c.want.hello {
		c.findNames(b, data)
	}
	switch {
	case err != nil && c.walker.started:
		return whole, fmt.Errorf("the capture is damaged after packet %d: %w", c.packets, err)
	case err == nil && last && whole < len(data): // still being written
		c.Scan.Unreadable(1)
	}
	return whole, err
}

// findNames runs in file order, since a ClientHello may have begun in an earlier block.
func (c *capture) findNames(b *block, data []byte) {
	b.names = b.names[:0]
	b.arena.Reset()
	var p packet
	for i := range b.frames {
		p.decode(data, &b.frames[i], atTunnel)
		if name := c.hellos.serverName(data, p.innermost()); len(name) > 0 {
			b.names = append(b.names, serverName{i, b.arena.Keep(batch.View(name))})
		}
	}
}

func (c *capture) parse(worker int, data []byte) error {
	b, out := &c.blocks[worker], c.Scan.Output(worker)
	r, names := &b.rows, b.names
	for first := 0; first < len(b.frames); first += len(r.frames) {
		r.data, r.first = data, first
		r.frames = b.frames[first:min(first+c.Request.BatchRows, len(b.frames))]
		named, _ := slices.BinarySearchFunc(names, first+len(r.frames), func(n serverName, end int) int { return n.frame - end })
		r.names, names = names[:named], names[named:]
		c.Scan.Unreadable(r.decode(c.want))
		out.Reset(len(r.frames))
		for i, column := range c.want.columns {
			if column != nil {
				column.fill(r, out.Cols[i])
			}
		}
		if err := out.Emit(c.File); err != nil {
			return err
		}
	}
	return nil
}

// rows is one batch's packets.
type rows struct {
	data    []byte
	first   int // the first frame's place in its block
	frames  []frame
	packets []packet
	dns     []dnsMessage
	names   []serverName
	text    []byte
}

// decode finds the wanted layers, and counts the packets in which it could not.
func (r *rows) decode(want *wanted) (unreadable int) {
	n := len(r.frames)
	if want.depth > atRecord {
		r.packets = slices.Grow(r.packets[:0], n)[:n]
	}
	if want.dns {
		r.dns = slices.Grow(r.dns[:0], n)[:n]
	}
	for i := range r.frames {
		f := &r.frames[i]
		bad := want.time && f.nanos == badTime
		if want.depth > atRecord {
			p := &r.packets[i]
			p.decode(r.data, f, want.depth)
			if p.damaged {
				bad = true
			}
			if want.dns && !r.dns[i].decode(r.data, p.innermost()) {
				bad = true
			}
		}
		if bad {
			unreadable++
		}
	}
	return unreadable
}
