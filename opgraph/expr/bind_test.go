package expr_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

var logColumns = batch.Schema{
	{Name: "status", Type: batch.IntType}, {Name: "bytes", Type: batch.IntType}, {Name: "price", Type: batch.DecimalType},
	{Name: "time", Type: batch.FloatType}, {Name: "line", Type: batch.TextType}, {Name: "ts", Type: batch.TimestampType},
	{Name: "day", Type: batch.DateType}, {Name: "ip", Type: batch.InetType}, {Name: "fields", Type: batch.JSONType},
	{Name: "tags", Type: batch.ArrayOf(batch.TextType)}, {Name: "Order", Type: batch.BoolType}, {Name: "end", Type: batch.BoolType},
}

func TestString(t *testing.T) {
	for _, c := range []string{
		`status >= 400 AND (bytes IS NOT NULL OR NOT "Order") AND "end"`,
		`(status + 1) * 2 - (bytes - -3) / -status`,
		`price * (1 - price) > 0.5`,
		`time > 1.5 AND time < '1e+300'::double precision`,
		`status / 2.0 => status::numeric / 2.0`,
		`status::float / 2 => status::double precision / 2`,
		`status NOT IN (1, NULL) AND line NOT LIKE 'a%' ESCAPE '#' AND line !~* 'x'`,
		`ts > now() - interval '2 hours' => ts > timestamp '2026-05-17 08:30:00'`,
		`ts < '9999-12-31' => ts < timestamp 'infinity'`,
		`day <= date '1998-12-01' - interval '90' day => day <= date '1998-09-02'`,
		`timestamp '2026-01-01 12:00' < day => day > date '2026-01-01'`,
		`day < ts => clamp_timestamp(day) < ts`,
		`ip <<= '10/8' => ip <<= '10.0.0.0/8'::inet`,
		`(fields->'a'->>'b')::numeric(15, 2)`,
		`tags || 'x'::text`,
		`tags[1] = ANY (ARRAY['a', NULL])`,
		`CASE WHEN status > 1 THEN price WHEN false THEN 1 WHEN bytes > 1 THEN 0 END => CASE WHEN status > 1 THEN price WHEN bytes > 1 THEN 0 END`,
		`CASE WHEN "end" THEN 1::numeric ELSE 0::numeric END`,
		`CASE WHEN "end" THEN 1 / 0 END`,
		`'x'::text::bigint`,
		`status | 1 & (~bytes)`,
		`extract(year FROM day)`,
		`true AND NOT NOT "end" => "end"`,
		`coalesce(NULL, status, 1, bytes) => coalesce(status, 1)`,
		`repeat('x', 100000)`,
	} {
		text, want, changes := strings.Cut(c, " => ")
		if !changes {
			want = text
		}
		bound := bind(t, text, logColumns)
		if got := bound.String(); got != want {
			t.Errorf("%s prints as %s, want %s", text, got, want)
		}
		checkStable(t, bound, logColumns)
	}
}

func TestEveryConstantParsesBack(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	ints := []int64{0, -1, math.MinInt64, math.MaxInt64}
	floats := []float64{0, math.Copysign(0, -1), 5, -1.5, math.NaN(), math.Inf(-1), math.SmallestNonzeroFloat64, 1e15, 0.1}
	for range 200 {
		ints, floats = append(ints, int64(r.Uint64())>>r.IntN(64)), append(floats, math.Float64frombits(r.Uint64()), r.NormFloat64())
	}
	var values []batch.Value
	for _, f := range floats {
		values = append(values, batch.FloatValue(f))
	}
	for _, n := range ints {
		text := make([]byte, r.IntN(6))
		for i := range text {
			text[i] = oneOf(r, []byte("a'\\\"\n\x00\x1b\xc3\xa9\xff ,{"))
		}
		wide, _ := batch.DecFromInt(n, uint8(r.IntN(39))).Mul(batch.DecFromInt(oneOf(r, ints), 0))
		values = append(values, batch.IntValue(n), batch.TextValue(string(text)),
			batch.Value{Type: batch.DecimalType, Dec: batch.DecFromInt(n, uint8(r.IntN(2)))}, batch.Value{Type: batch.DecimalType, Dec: wide},
			batch.Value{Type: batch.TimestampType, Int: n}, batch.Value{Type: batch.DateType, Int: r.Int64N(batch.MaxDate) + batch.MinDate},
			batch.Value{Type: batch.IntervalType, Span: batch.Span{Months: int32(n >> 40), Days: int32(r.IntN(5) - 2), Nanos: n / 2}},
			batch.Value{Type: batch.InetType, Addr: batch.Addr{Hi: uint64(n), Lo: r.Uint64(), Bits: uint8(r.IntN(129)), V6: true}})
	}
	for _, x := range values {
		array := batch.Value{Type: batch.ArrayOf(x.Type), Str: string(batch.AppendArray(nil, x.Vector()))}
		columns := batch.Schema{{Name: "c", Type: x.Type}}
		for _, e := range []*expr.Expr{
			expr.Const(x), expr.Const(batch.NullValue(x.Type)), expr.Const(array), expr.Call("<", expr.Column("c"), expr.Const(x)),
		} {
			if math.IsNaN(x.Float) && e.Type.Kind == batch.Array {
				continue // the packed form keeps a NaN's payload
			}
			bound, err := expr.Bind(e, expr.Scope{Columns: columns})
			if err != nil {
				t.Fatal(err)
			}
			checkStable(t, bound, columns)
		}
	}
}

func TestBindErrors(t *testing.T) {
	for text, want := range map[string]string{
		`1 + staus`:                    `line 1, column 5: unknown column "staus"; did you mean "status"?`,
		`"order"`:                      `did you mean "Order"?`,
		`lowr(line)`:                   `column 1: unknown function "lowr"; did you mean "lower"?`,
		`lpad(status)`:                 `function lpad(bigint) does not exist; lpad takes (text, bigint [, text])`,
		`fields->>'n' > 5`:             `column 14: operator does not exist: text > bigint; cast the left side, as in (…)::bigint`,
		`fields->'n' LIKE 'a'`:         `use ->> to get text from JSON`,
		`ip LIKE '10.%'`:               `cast the left side, as in (…)::text`,
		`line->>'a'`:                   `try_cast(… AS json)`,
		`now() - 5`:                    `give the unit`,
		`line <<= '10.0.0.0/8'`:        `cast the left side, as in (…)::inet`,
		`status = 'abc'`:               `column 10: invalid input for type bigint: "abc"`,
		`ts > '01/02/2026'`:            `write it as 2026-01-31 23:59:00`,
		`coalesce(ts, '9999-01-01')`:   `out of range for type timestamp`,
		`status AND true`:              `the argument of AND must be of type boolean, not bigint`,
		`coalesce(status, line)`:       `types bigint and text cannot be matched`,
		`ip::int`:                      `cannot cast inet to bigint`,
		`line ~ '(a'`:                  "invalid regular expression: missing closing ): `(a`",
		`date_trunc('fortnight', ts)`:  `unknown unit "fortnight"`,
		`regexp_extract(line, 'a', 1)`: `has no group 1`,
		`status <=> 1`:                 `unknown operator <=>`,
	} {
		_, err := expr.Bind(parse(t, text), expr.Scope{Columns: logColumns})
		var fault *expr.Error
		if !errors.As(err, &fault) || fault.Pos.Line != 1 || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestBindRefusesVastExpressions(t *testing.T) {
	deep, wide := expr.Column("status"), expr.Column("status")
	for range limits.ExprDepth + 1 {
		deep = expr.Call("-", deep)
	}
	for range 60 {
		wide = expr.Call("coalesce", wide, wide)
	}
	for _, e := range []*expr.Expr{deep, wide} {
		if _, err := expr.Bind(e, expr.Scope{Columns: logColumns}); err == nil || !strings.Contains(err.Error(), "more than") {
			t.Errorf("got %v", err)
		}
	}
}

func TestBindAs(t *testing.T) {
	scope := expr.Scope{Columns: logColumns}
	if e, err := expr.BindAs(parse(t, `'5 min'`), scope, batch.IntervalType); err != nil || e.String() != `interval '00:05:00'` {
		t.Errorf("got %v, %v", e, err)
	}
	if _, err := expr.BindAs(parse(t, `status`), scope, batch.BoolType); err == nil {
		t.Error("an integer passed for a boolean")
	}
	if e, err := expr.Bind(parse(t, `current_date`), scope); err != nil || e.String() != "now()::date" {
		t.Errorf("with no time given, got %v, %v", e, err)
	}
}

func TestShow(t *testing.T) {
	long := strings.Repeat("é", 1<<19)
	for _, c := range []struct {
		text         string
		line, column int
		want         string
	}{
		{"a\r\n\tb c\r\n", 2, 4, "line 2, column 4: bad\n   b c\n     ^"},
		{"\x1b[2J\u202e x", 1, 7, "line 1, column 7: bad\n  \\x1b[2J\\xe2\\x80\\xae x\n" + strings.Repeat(" ", 22) + "^"},
		{long + "X" + long, 1, 1<<19 + 1, "line 1, column 524289: bad\n  …" + long[:120] + "X" + long[:78] + "…\n" + strings.Repeat(" ", 63) + "^"},
		{"ab", 1, 9, "line 1, column 9: bad\n  ab\n    ^"},
		{"ab", 0, 0, "bad"},
	} {
		if got := expr.Errorf(expr.Pos{Line: c.line, Column: c.column}, "bad").Show(c.text); got != c.want {
			t.Errorf("got\n%s\nwant\n%s", got, c.want)
		}
	}
}

func TestTreeHelpers(t *testing.T) {
	e := bind(t, `status > 1 AND (bytes / 2 > status AND lower(line) LIKE 'a%')`, logColumns)
	terms := expr.Conjuncts(e)
	if len(terms) != 3 || !expr.Equal(expr.And(terms[0], nil, expr.And(terms[1:]...)), e) || expr.And() != nil {
		t.Errorf("the terms of %s are %v", e, terms)
	}
	renamed := e.Rewrite(func(n *expr.Expr) *expr.Expr {
		if n.Op == expr.OpColumn && n.Name == "status" {
			return expr.Column("code")
		}
		return n
	})
	if got := append(renamed.Columns(), e.Columns()[0]); !slices.Equal(got, []string{"code", "bytes", "line", "status"}) {
		t.Errorf("got columns %v", got)
	}
	if random := bind(t, `random() < 1 / time`, logColumns); e.CanFail() || e.Volatile() || !random.CanFail() || !random.Volatile() {
		t.Error("wrong CanFail or Volatile")
	}
}

func TestRequiredLiterals(t *testing.T) {
	for text, want := range map[string]string{
		`line LIKE '%a\%b_c%' AND status = 1`:          "a%b c",
		`line ILIKE '%Refused%'`:                       "~refused",
		`'x' = line AND strpos(line, 'y') > 0`:         "x y",
		`upper(line) LIKE 'AB%'`:                       "~ab",
		`line ~ 'Killed \d+ (by)+ (a|b)?'`:             "Killed  by    ",
		`line ~* 'exception|panic'`:                    "",
		`line NOT LIKE '%a%' AND line <> 'b'`:          "",
		`line LIKE '%a%' OR status = 1`:                "",
		`line = '' AND fields->>'a' = 'b'`:             "",
		`strpos(line, 'y') > -1 AND line || 'a' = 'a'`: "",
	} {
		var got []string
		for _, l := range expr.RequiredLiterals(bind(t, text, logColumns), "line") {
			if l.Fold {
				l.Text = "~" + l.Text
			}
			got = append(got, l.Text)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s requires %q, want %q", text, got, want)
		}
	}
}
