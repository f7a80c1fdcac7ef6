package agg

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/batchtest"
)

// everyCall lists each call of each function that binds, over the test types.
func everyCall() (calls []Call) {
	half, few := batch.FloatValue(0.5), batch.IntValue(60)
	for _, name := range Names() {
		for _, t := range batchtest.Types {
			for _, c := range []Call{
				{Args: types(t)},
				{Args: types(t), Distinct: true},
				{Args: types(t, t)},
				{Args: types(t, batch.FloatType), Consts: []*batch.Value{nil, &half}},
				{Args: types(t, batch.IntType), Consts: []*batch.Value{nil, &few}},
				{Args: types(t), Order: []Order{{Type: batch.IntType, Descending: true}}},
				{Args: types(batch.FloatType), Consts: []*batch.Value{&half}, Order: []Order{{Type: t}}},
				{Order: []Order{{Type: t, Descending: true}}},
			} {
				c.Name, c.shuffled = name, true
				// Which form of equal values DISTINCT keeps is not defined.
				forms := t == batch.DecimalType || t == batch.IntervalType || t == batch.FloatType
				if _, err := Bind(c); err == nil && (!c.Distinct || !forms || name == "count") {
					calls = append(calls, c)
				}
			}
		}
	}
	return calls
}

func mustBind(t testing.TB, c Call) *Func {
	t.Helper()
	f, err := Bind(c)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fed(t testing.TB, f *Func, groups int, ids []int32, rows *batch.Batch) Accumulator {
	t.Helper()
	acc := f.New()
	acc.Resize(groups)
	must(t, acc.Update(ids, rows.Cols))
	return acc
}

func results(f *Func, acc Accumulator, groups int) (*batch.Batch, error) {
	out := &batch.Batch{Rows: groups, Cols: []*batch.Vector{{Type: f.Result}}}
	return out, acc.Result(batchtest.Numbers(groups), out.Cols[0])
}

// sent is the state as another peer would get it.
func sent(t testing.TB, f *Func, acc Accumulator, groups int) *batch.Batch {
	t.Helper()
	state := batchtest.Batch(batchtest.Rand(0), f.State, 0, 1)
	state.Rows = groups
	acc.State(batchtest.Numbers(groups), state.Cols)
	received := state.Like()
	_, err := received.Decode(state.Encode(nil))
	must(t, err)
	return received
}

func randomGroups(r *rand.Rand, rows, groups int) []int32 {
	ids := make([]int32, rows)
	for i := range ids {
		ids[i] = int32(r.IntN(groups))
	}
	return ids
}

func TestResultsDoNotDependOnSplitOrOrder(t *testing.T) {
	const groups = 6 // the last has no rows
	for seed, c := range everyCall() {
		f, r := mustBind(t, c), batchtest.Rand(seed)
		rows := batchtest.Batch(r, slices.Concat(f.Args, f.Order), batchtest.Pick(r, 4, 60, 400), batchtest.Pick(r, 5, 1000))
		ids := randomGroups(r, rows.Rows, groups-1)
		want, wantErr := results(f, fed(t, f, groups, ids, rows), groups)

		shuffled := batchtest.Numbers(rows.Rows)
		r.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
		merged, part := f.New(), f.New()
		merged.Resize(groups)
		for some := range slices.Chunk(shuffled, 1+r.IntN(rows.Rows)) {
			piece, pieceIDs := rows.Like(), []int32{}
			piece.Gather(rows, some)
			for _, row := range some {
				pieceIDs = append(pieceIDs, ids[row])
			}
			part.Resize(0)
			part.Resize(groups)
			must(t, part.Update(pieceIDs, piece.Cols))
			must(t, merged.Merge(batchtest.Numbers(groups), sent(t, f, part, groups).Cols))
			_, _ = results(f, merged, groups) // reading must leave the state whole
		}
		got, err := results(f, merged, groups)
		if (err == nil) != (wantErr == nil) || err == nil && !slices.Equal(batchtest.Rows(got), batchtest.Rows(want)) {
			t.Errorf("seed %d, %+v: merged to %v (%v), want %v (%v)", seed, c, batchtest.Rows(got), err, batchtest.Rows(want), wantErr)
		}
	}
}

func TestDamagedStatesAreRefusedOrHarmless(t *testing.T) {
	refused := 0
	for seed, c := range everyCall() {
		f, r := mustBind(t, c), batchtest.Rand(seed)
		rows := batchtest.Batch(r, slices.Concat(f.Args, f.Order), 30, 20)
		state := sent(t, f, fed(t, f, 2, randomGroups(r, 30, 2), rows), 2)
		for range 20 {
			data, damaged := state.Encode(nil), state.Like()
			for range 1 + r.IntN(3) {
				data[r.IntN(len(data))] = byte(r.Uint32())
			}
			if _, err := damaged.Decode(data); err != nil || damaged.Rows != 2 {
				continue
			}
			acc := f.New()
			acc.Resize(2)
			if acc.Merge([]int32{0, 1}, damaged.Cols) != nil {
				refused++
			} else if _, _ = results(f, acc, 2); acc.Footprint() > 1<<20 {
				t.Errorf("%+v: a state of %d bytes took %d", c, len(data), acc.Footprint())
			}
		}
	}
	if refused == 0 {
		t.Error("no damaged state was refused")
	}
}

func column(t testing.TB, typ batch.Type, list string) *batch.Vector {
	t.Helper()
	v := &batch.Vector{Type: typ}
	for text := range strings.FieldsSeq(list) {
		x, err := batch.NullValue(typ), error(nil)
		if text != "NULL" {
			x, err = batch.Parse(typ, text)
		}
		must(t, err)
		v.AppendValue(x)
	}
	return v
}

func TestEdgeCases(t *testing.T) {
	const most = "9223372036854775807"
	for _, test := range []struct {
		name         string
		typ          batch.Type
		values, want string
	}{
		{"sum", batch.IntType, most + " " + most + " -" + most, most},
		{"sum", batch.IntType, most + " 1", errIntRange.Error()},
		{"avg", batch.IntType, most + " " + most, most},
		{"sum", batch.IntType, "NULL NULL", "NULL"},
		{"count", batch.IntType, "NULL NULL", "0"},
		{"sum", batch.FloatType, "1e20 1 -1e20", "1"},
		{"sum", batch.FloatType, "1e308 1e308", errFloatRange.Error()},
		{"sum", batch.FloatType, "Infinity 1", "Infinity"},
		{"sum", batch.FloatType, "Infinity -Infinity", "NaN"},
		{"sum", batch.DecimalType, "9e37 9e37", errDecimalRange.Error()},
		{"sum", batch.DecimalType, "9e37 9e37 0.5 -9e37 -9e37", "0.5"},
		{"avg", batch.IntervalType, "2400000h 2400000h", "100000 days"},
		{"max", batch.FloatType, "1 NaN Infinity", "NaN"},
		{"stddev", batch.FloatType, "0.1 0.1 0.1", "0"},
		{"variance", batch.FloatType, "1700000000.25 1700000000.5 1700000000.75", "0.0625"},
		{"variance", batch.FloatType, "1e200 -1e200", errFloatRange.Error()},
		{"variance", batch.FloatType, "Infinity Infinity", "NaN"},
		{"stddev", batch.IntType, "5", "NULL"},
		{"median", batch.TextType, "d a c b", "b"},
		{"any_value", batch.TextType, "NULL b a", "a"},
		{"json_agg", batch.TextType, `b NULL a"`, `["b", null, "a\""]`},
	} {
		f, v := mustBind(t, Call{Name: test.name, Args: types(test.typ)}), column(t, test.typ, test.values)
		out, err := results(f, fed(t, f, 1, make([]int32, v.Len()), &batch.Batch{Cols: []*batch.Vector{v}}), 1)
		if err != nil && err.Error() != test.want || err == nil && batchtest.Rows(out)[0] != test.want {
			t.Errorf("%s(%s) = %v, %v; want %s", test.name, test.values, batchtest.Rows(out), err, test.want)
		}
	}
}

func TestArgExtremesSkipNullsAndBreakTiesByValue(t *testing.T) {
	rows := &batch.Batch{Cols: []*batch.Vector{column(t, batch.TextType, "z b NULL c a d"), column(t, batch.IntType, "1 1 0 9 NULL 9")}}
	for name, want := range map[string]string{"arg_min": "b", "arg_max": "c"} {
		f := mustBind(t, Call{Name: name, Args: types(batch.TextType, batch.IntType)})
		out, err := results(f, fed(t, f, 1, make([]int32, 6), rows), 1)
		if got := batchtest.Rows(out)[0]; err != nil || got != want {
			t.Errorf("%s = %s, %v; want %s", name, got, err, want)
		}
	}
}

// halves gives one group's result over v, merged from two peers.
func halves(t *testing.T, f *Func, v *batch.Vector) batch.Value {
	all, merged := &batch.Batch{Cols: []*batch.Vector{v}}, f.New()
	merged.Resize(1)
	for _, half := range []*batch.Batch{all.Slice(0, v.Len()/2), all.Slice(v.Len()/2, v.Len())} {
		must(t, merged.Merge([]int32{0}, sent(t, f, fed(t, f, 1, make([]int32, half.Rows), half), 1).Cols))
	}
	out, err := results(f, merged, 1)
	must(t, err)
	return out.Cols[0].Value(0)
}

func TestSketchesStayWithinTheirError(t *testing.T) {
	r := batchtest.Rand(1)
	for _, n := range []int{2, 7, 1000, 1500, 100_000} {
		v := batch.NewVector(batch.FloatType, n)
		for i := range v.Floats {
			v.Floats[i] = math.Exp(3*r.NormFloat64()) * batchtest.Pick(r, 1.0, 1, -1)
		}
		got := halves(t, mustBind(t, Call{Name: "approx_count_distinct", Args: types(batch.FloatType)}), v).Int
		if miss := math.Abs(float64(got)/float64(n) - 1); miss > 0.03 || n <= mostListedHashes && miss > 0 {
			t.Errorf("%d distinct values were counted as %d", n, got)
		}
		sorted := slices.Sorted(slices.Values(v.Floats))
		for _, q := range []float64{0, 0.1, 0.3, 0.5, 0.99, 1} {
			fraction := batch.FloatValue(q)
			f := mustBind(t, Call{Name: "approx_percentile", Args: types(batch.FloatType, batch.FloatType), Consts: []*batch.Value{nil, &fraction}})
			got, want := halves(t, f, v).Float, sorted[max(int(math.Ceil(q*float64(n)))-1, 0)]
			if math.Abs(got/want-1) > 1.001*relativeAccuracy {
				t.Errorf("percentile %v of %d values is %v, want about %v", q, n, got, want)
			}
		}
	}
}

func TestBindNamesTheFault(t *testing.T) {
	two, order := batch.IntValue(2), []Order{{Type: batch.TextType}}
	for want, c := range map[string]Call{
		"no aggregate function total":         {Name: "total"},
		"function sum(text) does not exist":   {Name: "sum", Args: types(batch.TextType)},
		"mode needs WITHIN GROUP":             {Name: "mode", Args: types(batch.IntType)},
		"must be a constant":                  {Name: "percentile_disc", Args: types(batch.FloatType), Order: order},
		"value 2 is not between 0 and 1":      {Name: "percentile_disc", Args: types(batch.IntType), Consts: []*batch.Value{&two}, Order: order},
		"array_agg cannot take arrays":        {Name: "array_agg", Args: types(batch.ArrayOf(batch.IntType))},
		"count(DISTINCT) needs an argument":   {Name: "count", Distinct: true},
		"function bool_or(bigint) does not e": {Name: "bool_or", Args: types(batch.IntType)},
	} {
		if _, err := Bind(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", c, err, want)
		}
	}
}
