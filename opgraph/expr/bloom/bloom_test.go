package bloom

import (
	"strings"
	"testing"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
)

func hashes(from, n int) []uint64 {
	v := batch.NewVector(batch.IntType, n)
	for i := range v.Ints {
		v.Ints[i] = int64(from + i)
	}
	out := make([]uint64, n)
	batch.Hash(out, v)
	return out
}

// build shares the values among some builders, and merges their states.
func build(t *testing.T, values []uint64, expected, parts int) (filter string, sent int) {
	t.Helper()
	blocks, builders := Blocks(expected), make([]Builder, parts)
	for i, hash := range values {
		builders[i%parts].Add(hash, blocks)
	}
	var all Builder
	for i := range builders {
		state := builders[i].AppendState(nil)
		if sent += len(state); all.Merge(state, blocks) != nil {
			t.Fatal("a state was refused")
		}
	}
	return string(all.AppendText(nil, batch.IntType, blocks)), sent
}

func TestAccuracyAndSize(t *testing.T) {
	prober, others := NewProber(batch.IntType), hashes(1<<40, 100_000)
	for _, c := range [][2]int{{0, 0}, {1, 1}, {1000, 1000}, {38 << 10, 38 << 10}, {100_000, 100_000}, {5000, 1_000_000}, {70_000, 100_000}, {30_000, 100_000}} {
		values := hashes(0, c[0])
		filter, _ := build(t, values, c[1], 1)
		if split, sent := build(t, values, c[1], 16); split != filter || sent > 16+5*len(values) {
			t.Errorf("%v: 16 parts sent %d bytes, and made the same filter: %v", c, sent, split == filter)
		}
		for _, hash := range values {
			if found, err := prober.Contains(filter, hash); !found || err != nil {
				t.Fatalf("%v: a value is missing: %v", c, err)
			}
		}
		wrong := 0
		for _, hash := range others {
			if found, _ := prober.Contains(filter, hash); found {
				wrong++
			}
		}
		t.Logf("%v: %d bytes, %d false positives", c, len(filter), wrong)
		if wrong > len(others)/50 || len(filter) > 1024+7*len(values)/2 {
			t.Errorf("%v: %d bytes, and %d false positives in %d", c, len(filter), wrong, len(others))
		}
	}
}

func TestLargestFilterIsAValue(t *testing.T) {
	if size := Blocks(limits.BloomValues) * blockBytes; size >= limits.ValueBytes {
		t.Errorf("it has %d bytes", size)
	}
}

func TestRefusals(t *testing.T) {
	filter, _ := build(t, hashes(0, 10), 10, 1)
	for text, want := range map[string]string{
		"": "not a filter", "bloom1:": "not a filter", "bloom1:text:": "not a filter", "bloom1:text:abc": "not a filter",
		filter: "holds values of type bigint, and cannot be asked about text",
	} {
		if _, err := NewProber(batch.TextType).Contains(text, 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", text, err)
		}
	}
	for _, state := range []string{"", "\x00", "\x01\x80", "\x02abc"} {
		if new(Builder).Merge([]byte(state), 1) == nil {
			t.Errorf("the state %q was taken", state)
		}
	}
}
