// Package generate writes realistic, skewed logs and packets for the demo, the
// tests and the benchmarks. The same Options always give the same bytes.
package generate

import (
	"encoding/binary"
	"io"
	"math"
	"math/rand/v2"
	"net/netip"
	"strings"
	"time"
)

// Options says what to generate.
type Options struct {
	Seed    uint64
	Records int
	// The records' times run from Start to Start plus Span.
	Start time.Time
	Span  time.Duration
	// Host names the machine that wrote the records.
	Host string
}

// logWriter is what the generators of logs share.
type logWriter struct {
	*rand.Rand
	Options
}

// writeLog writes a line for each record, at evenly spread times.
func (w logWriter) writeLog(to io.Writer, appendLine func(dst []byte, at time.Time) []byte) error {
	const flushAt = 64 << 10
	var buf []byte
	for i := range w.Records {
		elapsed := time.Duration(float64(w.Span) * float64(i) / float64(w.Records))
		buf = append(appendLine(buf, w.Start.Add(elapsed)), '\n')
		if len(buf) >= flushAt || i == w.Records-1 {
			if _, err := to.Write(buf); err != nil {
				return err
			}
			buf = buf[:0]
		}
	}
	return nil
}

func newLogWriter(o Options) logWriter {
	return logWriter{rand.New(rand.NewPCG(o.Seed, 0)), o}
}

// skewed picks below n, with Zipf's law: k comes about as often as 1/(k+1).
func (w logWriter) skewed(n int) int {
	return min(int(math.Exp(w.Float64()*math.Log(float64(n+1))))-1, n-1)
}

func (w logWriter) oneOf(choices []string) string { return choices[w.skewed(len(choices))] }

// scramble gives each rank its own lasting traits. It ignores the seed, so that
// hosts have their busiest clients and pages in common.
func scramble(rank int) uint64 {
	var pcg rand.PCG
	pcg.Seed(uint64(rank), 0)
	return pcg.Uint64()
}

// appendClient writes the address of the client of that rank.
func appendClient(dst []byte, rank int) []byte {
	var ip [16]byte
	h := scramble(rank)
	if h%12 == 0 {
		binary.BigEndian.PutUint64(ip[:], 0x20010db8<<32|h>>32)
		binary.BigEndian.PutUint16(ip[14:], uint16(h>>16))
		return netip.AddrFrom16(ip).AppendTo(dst)
	}
	return netip.AddrFrom4([4]byte{byte(11 + h>>8%110), byte(h >> 32), byte(h >> 40), byte(1 + h>>48%254)}).AppendTo(dst)
}

// appendTemplate copies a template, and has fill write each of its % codes.
func appendTemplate(dst []byte, template string, fill func(dst []byte, code byte) []byte) []byte {
	for {
		before, after, found := strings.Cut(template, "%")
		if dst = append(dst, before...); !found {
			return dst
		}
		dst, template = fill(dst, after[0]), after[1:]
	}
}
