package lines

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// withEachKernel runs a test on the portable code and, if the CPU has them, on the kernels.
func withEachKernel(t *testing.T, test func(t *testing.T)) {
	available := vectorized
	defer func() { vectorized = available }()
	if available {
		t.Run("vectorized", test)
	}
	vectorized = false
	t.Run("portable", test)
}

// randomText ends with a newline. Its special bytes range from rare to everywhere.
func randomText(r *rand.Rand, special string) string {
	text := make([]byte, r.IntN(1<<r.IntN(14)))
	rarity := 1 << r.IntN(8)
	for i := range text {
		if text[i] = 'x'; r.IntN(rarity) == 0 {
			text[i] = special[r.IntN(len(special))]
		}
	}
	return string(text) + "\n"
}

func checkIndex(t *testing.T, x *Index, text string) {
	var stops []uint32
	for i := range len(text) {
		if strings.IndexByte("\"\\\n", text[i]) >= 0 {
			stops = append(stops, uint32(i))
		}
	}
	var want []string
	for line := range strings.Lines(text) {
		if line = strings.TrimPrefix(strings.TrimLeft(line, "\x00"), "\ufeff"); strings.Trim(line, " \t\r\n") != "" {
			want = append(want, strings.TrimRight(line, "\r\n"))
		}
	}
	for _, withStops := range []bool{false, true} {
		x.Build([]byte(text), withStops)
		var got []string
		for _, l := range x.Lines {
			got = append(got, x.Line(l))
			if first, _ := slices.BinarySearch(stops, l.Start); withStops && int(l.Stop) != first {
				t.Fatalf("a line's first stop is %d, want %d, in %q", l.Stop, first, text)
			}
		}
		if !slices.Equal(got, want) || withStops && !slices.Equal(x.Stops, stops) {
			t.Fatalf("wrong lines or stops in %q", text)
		}
	}
}

func TestIndexAgreesWithModel(t *testing.T) {
	withEachKernel(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(1, 1))
		var reused Index
		for i := range 3000 {
			text := randomText(r, []string{"\n", `"`, "\n\"\\\r \x00\xa2\x8a"}[i%3])
			checkIndex(t, &reused, text)
			checkIndex(t, new(Index), text)
		}
	})
}

func FuzzIndex(f *testing.F) {
	f.Add("\ufeffa \"b\\\"\"\r\n \n\x00c" + strings.Repeat("\"\n", 70))
	f.Fuzz(func(t *testing.T, text string) { checkIndex(t, new(Index), text+"\n") })
}

func TestSieveAgreesWithModel(t *testing.T) {
	withEachKernel(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(2, 2))
		for i := range 3000 {
			n := needle{text: []string{"aba", "abb", "xxa", "a" + strings.Repeat("x", 40) + "b"}[i%4], fold: byte(i / 4 % 2 * 0x20)}
			text := randomText(r, "aabbAB\n")
			var want strings.Builder
			for line := range strings.Lines(text) {
				if strings.Contains(line, n.text) || n.fold != 0 && strings.Contains(strings.ToLower(line), n.text) {
					want.WriteString(line)
				}
			}
			if got := string(Sieve{n}.Sift([]byte(text))); got != want.String() {
				t.Fatalf("%+v kept %q of %q", n, got, text)
			}
		}
	})
}
