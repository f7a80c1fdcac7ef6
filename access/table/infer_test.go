package table

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/pierql/pier/opgraph/batch"
)

func TestInference(t *testing.T) {
	for kind, texts := range map[batch.Kind][]string{
		batch.Int:       {"0", "-7", "9223372036854775807", "-9223372036854775808"},
		batch.Decimal:   {"1.50", "-.5", "+0.5", "12345678901234567890.123456789012345678"},
		batch.Float:     {"1e3", "-1.5E-7", "NaN", "-inf", "Infinity"},
		batch.Bool:      {"true", "FALSE"},
		batch.Date:      {"2024-02-29", "2024/01/31", "9999-12-31"},
		batch.Timestamp: {"2024-01-02 03:04", "2024-01-02T03:04:05.123456789+02:00"},
		batch.Inet:      {"10.0.0.1", "10.0.0.0/8", "::1", "2001:db8::/32"},
		batch.Text: {
			"007", "00.5", "+4912345", "9223372036854775808", "1e999", "1e-999", "5.", "-", ".", "1_0", "0x10", "yes", "01/02/2024",
			"2023-02-29", "2024-01-02-03", "9999-12-31 00:00", "1.02.3.4", "fe80::1%eth0", "00:11:22:33:44:55:66:77", "12:30:45",
			"1.00000000000000000000000000000000000001",
		},
	} {
		for _, s := range texts {
			if got := Infer(s).Kind; got != kind {
				t.Errorf("%s is %s, want %s", s, batch.Type{Kind: got}, batch.Type{Kind: kind})
			}
			v := batch.NewVector(batch.Type{Kind: kind}, 1)
			if want, err := batch.Parse(v.Type, s); !Store(v, 0, s) || err != nil || v.Value(0).String() != want.String() {
				t.Errorf("%s is stored as %s, want %s", s, v.Value(0), want)
			}
		}
	}
}

func TestFastPathAgreesWithStore(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	taken := 0
	for i := range 300_000 {
		var text []byte
		switch when := time.Unix(r.Int64N(2e10)-1e10, r.Int64N(1e9)).UTC(); i % 5 {
		case 0:
			text = when.AppendFormat(nil, time.DateOnly)
		case 1:
			text = when.AppendFormat(nil, []string{time.DateTime, time.RFC3339, time.RFC3339Nano, time.DateTime + ".000"}[r.IntN(4)])
		case 2:
			text = fmt.Appendf(nil, "%d.%d.%d.%d", r.IntN(270), r.IntN(12), r.IntN(256), r.IntN(1100)>>r.IntN(8))
		default:
			text = []byte("-9203456789012345678")[r.IntN(4) : 4+r.IntN(16)]
		}
		for range r.IntN(3) {
			text[r.IntN(len(text))] = "01369..-/:eZ \xb0"[r.IntN(14)]
		}
		data, at := append(slices.Clone(text), "1.11111111111111111"[r.IntN(3):]...), Span{Hi: int32(len(text))}
		for _, typ := range []batch.Type{batch.IntType, batch.DecimalType, batch.FloatType, batch.DateType, batch.TimestampType, batch.InetType} {
			fast, slow, column := batch.NewVector(typ, 1), batch.NewVector(typ, 1), Column{}
			column.See(data, at, Guess{Kind: typ.Kind})
			stored := StorePlain(fast, 0, data, at)
			if column.SeePlain(data, at) != stored || stored && (!Store(slow, 0, string(text)) || fast.Value(0) != slow.Value(0)) {
				t.Fatalf("%q as %s is %s, want %s", text, typ, fast.Value(0), slow.Value(0))
			}
			if stored {
				taken++
			}
		}
	}
	if taken < 150_000 {
		t.Errorf("the fast path took only %d values", taken)
	}
}
