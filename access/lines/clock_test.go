package lines

import (
	"math/rand/v2"
	"testing"
	"time"
	_ "time/tzdata"
)

func TestISOAgreesWithStandardLibrary(t *testing.T) {
	zone, err := time.LoadLocation("Australia/Lord_Howe") // its clocks move by half an hour
	if err != nil {
		t.Fatal(err)
	}
	clock, r := NewClock(zone), rand.New(rand.NewPCG(1, 1))
	at := time.Date(1965, 1, 1, 0, 0, 0, 0, time.UTC)
	for i := range 50_000 {
		at = at.Add(time.Duration(r.Int64N(1 << (30 + r.IntN(20)))))
		layout := []string{time.RFC3339Nano, "2006-01-02T15:04:05,000-0700", "2006-01-02 15:04:05-07", time.DateTime}[i/8%4]
		text := at.In(time.FixedZone("", (r.IntN(96)-48)*900)).Format(layout)
		want, err := time.ParseInLocation(layout, text, zone)
		if err != nil {
			t.Fatal(err)
		}
		if got, n := clock.ISO(text + " rest"); got != want.UnixNano() || n != len(text) {
			t.Fatalf("%s gave %v and length %d", text, time.Unix(0, got).UTC(), n)
		}
	}
	for _, text := range []string{"2026-02-29T00:00:00Z", "2026-01-01T24:00:00Z", "2026-13-01T00:00:00Z", "20x6-01-01T00:00:00Z", "2262-12-01T00:00:00Z", "2026-01-01T00:00"} {
		if _, n := clock.ISO(text); n != 0 {
			t.Errorf("%s was read", text)
		}
	}
}
