package syntax_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/alecthomas/participle/v2/lexer"
	"github.com/jackc/pgx/v5"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/testenv"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/ufl/syntax"
)

// query is the least language that has subqueries.
type query struct {
	First *term   `parser:"@@"`
	More  []*term `parser:"('union' @@)*"`
}

type term struct {
	Items []syntax.Expr    `parser:"'select' @@ (',' @@)*"`
	Order []syntax.SortKey `parser:"('order' 'by' @@ (',' @@)*)?"`
	Inner *query           `parser:"| '(' @@ ')'"`
}

func newGrammar() *syntax.Grammar[query] {
	dialect := &syntax.Dialect{Bytes: limits.QueryBytes, Nesting: limits.Nesting, Reserved: expr.Reserved}
	grammar := syntax.NewGrammar[query](dialect)
	dialect.Subquery = func(lex *lexer.PeekingLexer) (any, error) { return syntax.Production[query](grammar, lex) }
	return grammar
}

var grammar = newGrammar()

// convert shows a subquery as a call of its kind, with its left side and number of terms.
func convert(text string) (*expr.Expr, error) {
	q, err := grammar.Parse("select " + text)
	if err != nil {
		return nil, err
	}
	var c syntax.Converter
	c.Subquery = func(s *syntax.Subquery) (*expr.Expr, error) {
		left, err := c.List(s.Left)
		name := fmt.Sprint([]string{"scalar", "exists", "any", "all", "array"}[s.Kind], s.Operator, 1+len(s.Query.(*query).More))
		return expr.Call(name, left...), err
	}
	return c.Convert(q.First.Items[0])
}

// tree writes an expression with every parenthesis.
func tree(e *expr.Expr) string {
	if e.Op != expr.OpCall && e.Op != expr.OpCast {
		return e.String()
	}
	parts := []string{e.Name}
	if e.Op == expr.OpCast {
		parts[0] += "::" + e.Type.String()
	}
	for _, arg := range e.Args {
		parts = append(parts, tree(arg))
	}
	return "(" + strings.Join(parts, " ") + ")"
}

func TestTrees(t *testing.T) {
	for text, want := range map[string]string{
		`a or b and not c = d + e * -f ^ g`:                `(or a (and b (not (= c (+ d (* e (^ (- f) g)))))))`,
		`a and b and c or d or e`:                          `(or (and a b c) d e)`,
		`a = b is not null`:                                `(not (is null (= a b)))`,
		`a not between b and c and d`:                      `(and (not (between a b c)) d)`,
		`f->>'k' = 'v' || x`:                               `(= (->> f 'k') (|| 'v' x))`,
		`ip <<= '10.0.0.0/8' and p !~* 'x'`:                `(and (<<= ip '10.0.0.0/8') (not (~* p 'x')))`,
		`a<-1`:                                             `(< a -1)`,
		`a*-+b`:                                            `(* a (- b))`,
		`-9223372036854775808`:                             `'-9223372036854775808'::bigint`,
		`-1::text`:                                         `(- (::text 1))`,
		`a[1]::numeric(15, 2)`:                             `(::numeric ([] a 1) 15 2)`,
		`try_cast(a as double precision[])`:                `(try::double precision[] a)`,
		`a not like all (b)`:                               `(not (like any a b))`,
		`a != some (b)`:                                    `(<> any a b)`,
		`ts at time zone 'UTC' + x`:                        `(+ (timezone 'UTC' ts) x)`,
		`"A ""b""" + AbC + É`:                              `(+ (+ "A ""b""" abc) "É")`,
		`date + timestamp + interval + "and"`:              `(+ (+ (+ date timestamp) interval) "and")`,
		`'and' and "not"`:                                  `(and 'and' "not")`,
		`left(a, 1)`:                                       `(left a 1)`,
		`pg_catalog.lower(a::pg_catalog.text)`:             `(lower (::text a))`,
		`(a, b) is not null`:                               `(not (or (is null a) (is null b)))`,
		`not (a, b) is null`:                               `(not (and (is null a) (is null b)))`,
		`((select 1) + 2)`:                                 `(+ (scalar1) 2)`,
		`(((select 1)) union (select 2))`:                  `(scalar2)`,
		`(((select 1) union select 2) * 2)`:                `(* (scalar2) 2)`,
		`a in ((select 1), 2)`:                             `(in a (scalar1) 2)`,
		`(a, b) not in ((select 1, 2))`:                    `(not (any=1 a b))`,
		`a < all (select 1 order by 1 desc)`:               `(all<1 a)`,
		`not exists (select *) or array(select 1) is null`: `(or (not (exists1)) (is null (array1)))`,
		"a /* x /* y */ z */ + -- w\r\n b":                 `(+ a b)`,
		"a\u00a0+/**/b":                                    `(+ a b)`,
	} {
		if e, err := convert(text); err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := tree(e); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestValuesAgreeWithPostgres(t *testing.T) {
	conn, err := pgx.Connect(t.Context(), testenv.Postgres(t))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	if _, err := conn.Exec(t.Context(), "SET timezone = 'UTC'"); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		`1 + 2 * 3 - 4 / 2 % 3`, `(2 ^ 3 ^ 2)::int`, `(-2 ^ 2)::int`, `- - 3`, `3 - -3`, `1 - 2 - 3`, `+ - + 4`, `1 | 2 + 4 & 6`, `~ 1 + 2`,
		`1 << 2 + 1`, `@ -3 + 1`, `1.50`, `.5 + 5.`, `1e3`, `1.5E-2`, `9223372036854775808`, `'a' || 1 + 2`,
		`not 1 = 2 and null is null`, `true or false and false`, `1 = 1 is true`, `null isnull`, `1 notnull`, `null::bool is unknown`,
		`1 is distinct from null`, `1 < 2 and 2 between 1 and 3 = true`, `2 between symmetric 3 and 1`,
		`2 not between 1 + 2 and 5`, `1 in (1, null) = true`, `2 not in (1, null)`, `'a_' like 'a!_' escape '!'`,
		`'A' not ilike 'a' || '%'`, `'a' ~~ 'a'`, `'a' !~~* 'A'`, `'abc' !~ 'b'`, `1 = any (array[1, 2])`, `1 <> all (array[2, null])`,
		`(array[5, 6])[2]`, `case 2 when 1 then 'a' when 2 then 'b' end`, `case when false then 1 end`,
		`(1, 2) < (1, 3)`, `(1, null) < (2, 0)`, `(1, null) < (1, 0)`, `(null, 1) <= (1, 2)`, `(1, 2, 3) >= (1, 2, 3)`,
		`row(1, 2) <> row(1, null)`, `(1, null) = (2, null)`, `(1, 2) in ((3, 4), (1, 2))`, `(1, null) is not null`,
		`(1, null) is distinct from (1, null)`, `(1, 5) between (1, 2) and (2, 0)`,
		`'it''s'`, "'a'\n  'b'", `E'a\tb\\\'''\x41\101\u00e9\U0001F600\uD83D\uDE00\q\xz'`, `$$a'$b$$`, `$x$a$$b$x$`, `'a\n'`,
		`cast('12' as integer) + '3'::int8`, `'1.239'::decimal(5, 2)`, `'abcdef'::character varying(3)`, `double precision '1.5'`,
		`interval '90' day`, `interval '1.5' year`, `interval '1.5' second`, `interval '-2' hour`, `interval '1 day 2 hours'`,
		`date '1998-12-01' - interval '3' month = timestamp without time zone '1998-09-01'`,
		`extract(year from date '2026-03-01')::int`, `extract('month' from timestamp '2026-03-01 10:00')::int`,
		`substring('abcdef' from 2 for 3)`, `substring('abcdef' for 2)`, `substring('abcdef', 3)`, `substring('abcdef' for 2 from 3)`,
		`trim(' a ')`, `trim(leading 'x' from 'xax')`, `trim(trailing from ' a ')`, `trim(both 'xy' from 'xyayx')`, `trim('xax', 'x')`,
		`position('c' in 'ab' || 'c')`, `overlay('abcdef' placing 'X' from 2 for 3)`, `'a' < 'B' collate "C"`,
	} {
		var want *string
		if err := conn.QueryRow(t.Context(), "select ("+text+")::text").Scan(&want); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		e, err := convert("(" + text + ")::text")
		if err == nil {
			e, err = expr.Bind(e, expr.Scope{})
		}
		switch {
		case err != nil:
			t.Errorf("%s: %v", text, err)
		case e.Op != expr.OpConst || e.Value.Null != (want == nil) || want != nil && e.Value.Str != *want:
			t.Errorf("%s is %s, which PostgreSQL does not give", text, e)
		}
	}
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"a +":                   `line 1, column 11: expected an expression, but found end of query`,
		"a,\r\n  'é' b c":       `line 2, column 7: `,
		"f(a b)":                `column 12: expected "," or ")", but found "b"`,
		"a betwean 1 and 2":     `column 10: unexpected "betwean"; did you mean "between"?`,
		"a ordr by a":           `column 10: unexpected "ordr"; did you mean "order"?`,
		"a order a":             `column 16: expected "by", but found "a"`,
		"a is nul":              `did you mean "null"?`,
		"a, from":               `write it in double quotes: "from"`,
		"(select 1 +) + 2":      `column 19: expected an expression, but found ")"`,
		"a = ‘x’":               `column 12: ‘ is a curly quote`,
		"“a”":                   `“ is a curly quote`,
		"`a`":                   `backticks do not quote`,
		"a – b":                 `U+2013`,
		"\xff\xfe":              `save the query as UTF-8`,
		"'abc":                  `column 8: this quoted text has no closing '`,
		`"abc`:                  `no closing "`,
		`e'abc\`:                `no closing '`,
		`E'\u12'`:               `bad Unicode escape`,
		`E'\uD83Dx'`:            `bad Unicode escape`,
		"$a$ x $b$":             `no closing $a$`,
		"$1":                    `parameters such as $1`,
		"a /* /* */":            `column 10: this comment has no closing */`,
		"ip = 10.0.0.1":         `10.0.0.1 is not a number`,
		"1e999":                 `out of range`,
		"a == b":                `did you mean "="?`,
		"a < b < c":             `comparisons do not chain`,
		"a not null":            `IS NOT NULL`,
		"a::bigitn":             `there is no type "bigitn"; did you mean "bigint"?`,
		"interval '1 day' hour": `a unit may follow only a number`,
		"(a, b) = (1, 2, 3)":    `different numbers of columns: 2 and 3`,
		"(a, b) + 1":            `a list in parentheses is not a value`,
		"sum(a)":                `the aggregate sum cannot stand here`,
		"cuont(*)":              `did you mean "count"?`,
		"rank() over w":         `the window function rank cannot stand here`,
		"a.b":                   `write "a.b"`,
	} {
		_, err := convert(text)
		var e *expr.Error
		if !errors.As(err, &e) || !strings.Contains(e.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	nest := func(open, closing string, n int) string {
		return strings.Repeat(open, n) + "a" + strings.Repeat(closing, n)
	}
	for _, c := range []struct{ text, refusal string }{
		{nest("(", ")", limits.Nesting), ""},
		{nest("((select ", ") + 1)", limits.Nesting/2), ""},
		{nest("((select ", ") + 1)", limits.Nesting/2) + " x y", `found "x"`},
		{"a in (" + strings.Repeat("123, ", 10_000) + "0)", ""},
		{nest("a = 1 and ", "", 50_000), ""},
		{nest("", " + a", limits.ExpressionDepth), ""},
		{nest("(", ")", 100_000), "nested more than 200 deep"},
		{nest("", " + a", 100_000), "operators deep"},
		{nest("not ", "", 100_000), "operators deep"},
		{nest("-+", "", 400_000), "operators deep"},
		{nest("case when ", " then 1 end", 20_000), "operators deep"},
		{nest("", "::text", 100_000), "operators deep"},
		{nest("case ", " when 1 then 1 when 2 then 2 end", 100), "too large"},
		{nest("((", ", 1) < (true, 2))", 90), "too large"},
		{strings.Repeat(" ", 10<<20), "the limit is"},
	} {
		if _, err := convert(c.text); (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%.40s…: got %v, want %q", c.text, err, c.refusal)
		}
	}
}

func BenchmarkLongLists(b *testing.B) {
	for name, text := range map[string]string{
		"in":  "a in (" + strings.Repeat("123, ", 10_000) + "0)",
		"and": strings.Repeat("a = 1 and ", 5000) + "b",
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := convert(text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
