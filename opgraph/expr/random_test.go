package expr_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

// family is how to make expressions of one type. In a form, a capital letter after $
// stands for an expression of that family, and $T for one of this family.
type family struct {
	letter  byte
	typ     batch.Type
	samples []string
	forms   []string
}

var anyForms = []string{"CASE WHEN $B THEN $T ELSE $T END", "CASE WHEN $B THEN $T WHEN $B THEN $T END", "coalesce($T, $T)", "nullif($T, $T)", "greatest($T, $T)", "least($T, $T, $T)"}

var families = []family{
	{'I', batch.IntType, []string{"0", "1", "-1", "2", "7", "-13", "100", "4000000000"}, []string{
		"$I + $I", "$I - $I", "$I * $I", "$I / $I", "$I % $I", "- $I", "abs($I)", "length($S)::bigint", "strpos($S, $S)::bigint", "$N::bigint", "$F::bigint",
		"$B::int::bigint", "($D - $D)::bigint", "$I & $I", "CASE WHEN $I <> 0 THEN 100 / $I END", "cardinality(string_to_array($S, $S))::bigint"}},
	{'N', batch.DecimalType, []string{"0", "0.00", "1.5", "-2.25", "0.001", "99.99", "12345.678", "1.50", "10000"}, []string{
		"$N + $N", "$N - $I", "$N * $N", "$N / $N", "$I / $N", "$N % $N", "- $N", "round($N, 1)", "trunc($N, -1)", "ceil($N)", "floor($N)", "$F::numeric(20,3)",
		"extract(month from $M)", "extract(epoch from $V)", "extract(week from $D)", "extract(second from $M)", "coalesce($N, $I)"}},
	{'F', batch.FloatType, []string{"0", "0.5", "-2.5", "1e10", "0.1", "3"}, []string{
		"$F + $F", "$F - $N", "$F * $I", "$F / $F", "abs($F)", "round($F)", "sqrt(abs($F))", "$N::float8", "date_part('doy', $M)"}},
	{'S', batch.TextType, []string{"", "a", "abc", "A%c", "héllo wörld", "_b%", " a b ", "%", "ab"}, []string{
		"$S || $S", "$S || $I", "$N::text", "$M::text", "$V::text", "lower($S)", "upper($S)", "substring($S, ($I % 9)::int, 2)", "left($S, ($I % 9)::int)", "right($S, ($I % 9)::int)",
		"btrim($S, $S)", "replace($S, $S, $S)", "lpad($S, ($I % 9)::int, $S)", "split_part($S, $S, 2)", "concat($S, $B, $D)", "translate($S, $S, $S)",
		"regexp_replace($S, '[ab]+', '<\\&>', 'g')", "(ARRAY[$S, $S])[$I % 3]", "jsonb_build_object('k', $S)->>'k'", "ARRAY[$S, $S]::text", "$B::text"}},
	{'B', batch.BoolType, []string{"true", "false"}, []string{
		"$B AND $B", "$B OR $B", "$B AND $B AND $B", "$B OR $B OR $B", "NOT $B", "$B IS TRUE", "$B IS NOT FALSE", "$I IS NULL", "$S IS NOT NULL", "$I $O $I", "$I $O $N", "$N $O $N", "$F $O $I",
		"$S $O $S", "$B $O $B", "$M $O $M", "$D $O $M", "$M $O $D", "$D $O $D", "$V $O $V", "$I IN ($I, $I, 2)", "$S NOT IN ($S, 'a')", "$N IN (1.5, 0, NULL)", "$I BETWEEN $I AND $I",
		"$N NOT BETWEEN $I AND $N", "$D BETWEEN $M AND $M", "$S LIKE $S", "$S ILIKE $S", "$S ~* 'B|wö'", "$I IS DISTINCT FROM $N", "$I $O ANY (ARRAY[$I, $I])", "$S $O ALL (ARRAY[$S, $S])"}},
	{'M', batch.TimestampType, []string{"2026-01-31 00:00:00", "2024-02-29 23:59:59.5", "1969-07-20 20:17:40", "2026-01-31 12:00:00"}, []string{
		"$M + $V", "$M - $V", "$D + $V", "$D::timestamp", "date_trunc('week', $M)", "date_trunc('month', $M)", "date_trunc('hour', $M)"}},
	{'D', batch.DateType, []string{"2026-01-31", "2024-02-29", "1969-12-31", "2026-02-01"}, []string{"$D + ($I % 999)::int", "$M::date"}},
	{'V', batch.IntervalType, []string{"0", "1 mon", "30 days", "-1 day 2 hours", "1 year 00:00:01.5", "90 minutes"}, []string{
		"$V + $V", "$V - $V", "- $V", "$M - $M", "$V * 1.5", "$V * ($I % 5)", "age($M, $M)", "justify_hours($V)"}},
}

var placeholder = regexp.MustCompile(`\$[A-Z]`)

func oneOf[T any](r *rand.Rand, choices []T) T { return choices[r.IntN(len(choices))] }

func (f family) literal(r *rand.Rand) string {
	if r.IntN(8) == 0 {
		return "NULL::" + f.typ.String()
	}
	return expr.QuoteString(oneOf(r, f.samples)) + "::" + f.typ.String()
}

func (f family) column(n int) string { return fmt.Sprintf("%c%d", f.letter|0x20, n) }

func (f family) generate(r *rand.Rand, depth int) string {
	if depth == 0 || r.IntN(6) == 0 {
		if r.IntN(4) == 0 {
			return f.literal(r)
		}
		return f.column(r.IntN(2))
	}
	form := oneOf(r, f.forms)
	if r.IntN(4) == 0 {
		form = oneOf(r, anyForms)
	}
	return "(" + placeholder.ReplaceAllStringFunc(form, func(p string) string {
		switch p[1] {
		case 'O':
			return oneOf(r, []string{"=", "<>", "<", "<=", ">", ">="})
		case 'T':
			return f.generate(r, depth-1)
		default:
			return families[slices.IndexFunc(families, func(g family) bool { return g.letter == p[1] })].generate(r, depth-1)
		}
	}) + ")"
}

// randomTable gives the rows as a batch and as a FROM clause.
func randomTable(t *testing.T, r *rand.Rand, rows int) (batch.Schema, *batch.Batch, string) {
	var columns batch.Schema
	for _, f := range families {
		columns = append(columns, batch.Column{Name: f.column(0), Type: f.typ}, batch.Column{Name: f.column(1), Type: f.typ})
	}
	b := batch.New(columns)
	var tuples []string
	for range rows {
		var literals []string
		var values []batch.Value
		for i := range columns {
			literals = append(literals, families[i/2].literal(r))
			values = append(values, bind(t, literals[i], nil).Value)
		}
		b.AppendRow(values...)
		tuples = append(tuples, "("+strings.Join(literals, ", ")+")")
	}
	return columns, b, "(VALUES " + strings.Join(tuples, ", ") + ") v(" + strings.Join(columns.Names(), ", ") + ")"
}

func TestRandomExpressionsAgreeWithPostgres(t *testing.T) {
	conn := connect(t)
	r := rand.New(rand.NewPCG(1, 2))
	columns, b, from := randomTable(t, r, 12)
	if _, err := conn.Exec(t.Context(), "CREATE TEMPORARY TABLE sample AS SELECT * FROM "+from); err != nil {
		t.Fatal(err)
	}
	const trials = 3000
	compared := 0
	for range trials {
		text := oneOf(r, families).generate(r, 3)
		typeName, want, err := askPostgres(t, conn, text, "FROM sample")
		if err != nil {
			continue // it may have folded a constant that no row reaches
		}
		bound := bind(t, text, columns)
		got, err := texts(t, bound, columns, b)
		beyondOurRange := err != nil && strings.Contains(err.Error(), "it holds") || slices.ContainsFunc(want, longNumber.MatchString)
		if beyondOurRange {
			continue
		}
		if compared++; err != nil || !slices.Equal(got, want) || bound.Type.String() != typeName {
			t.Errorf("%s\n\tgot  %s %v %v\n\twant %s %v", text, bound.Type, got, err, typeName, want)
		}
	}
	if compared < trials*3/4 {
		t.Errorf("only %d of %d expressions were compared", compared, trials)
	}
}

var longNumber = regexp.MustCompile(`[0-9.]{39}`)

// One program, reused over batches of changing sizes, must give each row what a
// new program gives that row alone.
func TestRowsDoNotDependOnTheirBatch(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	columns, b, _ := randomTable(t, r, 16)
	for range 1500 {
		bound := bind(t, oneOf(r, families).generate(r, 4), columns)
		checkStable(t, bound, columns)
		alone := make([]string, b.Rows)
		for i := range alone {
			if v, err := expr.Compile(bound).Eval(b.Slice(i, i+1)); err == nil {
				alone[i] = "=" + v.Value(0).String()
			} else if !bound.CanFail() {
				t.Fatalf("%s failed, but CanFail is false: %v", bound, err)
			}
		}
		program := expr.Compile(bound)
		for range 6 {
			lo := r.IntN(b.Rows)
			hi := lo + r.IntN(b.Rows-lo+1)
			v, err := program.Eval(b.Slice(lo, hi))
			if fails := slices.Contains(alone[lo:hi], ""); fails != (err != nil) {
				t.Fatalf("%s in rows %d to %d: %v, but alone %q", bound, lo, hi, err, alone)
			}
			for i := 0; err == nil && i < hi-lo; i++ {
				if got := "=" + v.Value(i).String(); got != alone[lo+i] || v.Len() != hi-lo {
					t.Fatalf("%s in row %d: %s, but alone %s", bound, lo+i, got, alone[lo+i])
				}
			}
		}
	}
}
