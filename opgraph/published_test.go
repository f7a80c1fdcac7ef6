package opgraph_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/ufl"
)

func alone(statements string) string { return graphs("proxy alone:" + statements) }

// onOwners is a plan whose statements end in "tree n", after other opgraphs.
func onOwners(statements string, others ...string) string {
	return graphs(append(others, "owners:"+statements, "proxy: receive n | result")...)
}

func TestSchemasOfPublishedTablesAndCycles(t *testing.T) {
	for text, want := range map[string]string{
		alone("read t by k as (k bigint, _row bigint, _publisher text, v text) | result"):                     "read[k v] result[k v]",
		alone("read t by k in (1) as (k bigint, _row bigint) | result _row"):                                  "read[_row] result[_row]",
		local("scan log | fetch t by k = a on v > s as (k bigint, v text, w text as x) | result x, b"):        "scan[a b s] fetch[b x] result[x b]",
		alone("read t index d as (_row bigint) | fetch t by _row = _row as (k bigint, _row bigint) | result"): "read[_row] fetch[_row k] result[_row k]",
		local("scan log | anti fetch t by a = b as (a bigint, s text) | result s"):                            "scan[b s] fetch[s] result[s]",
		local("g = input given; h = scan log | project a as z, s; scan log | eddy select b > 0, join g on a = x, semi join h on status = z | result y"): "" +
			"scan[a b status] input[x y] scan[a] project[z] eddy[y] result[y]",
		local("step = receive f | project y, 1; input given | recurse f using step | result x"): "input[x y] receive[x y] project[y column2] recurse[x y] result[x]",
	} {
		expectSchemas(t, text, want)
	}
}

func TestReadFoldsItsKeysAndBounds(t *testing.T) {
	for text, want := range map[string]string{
		"by k in (1, 2.5, null, 1.0, 1 + 1) as (k numeric)":              "[1 2.5 2] numeric",
		"by k in (null) as (k date)":                                     "[] date",
		"index k from '2026-01-01' to date '2026-01-01' + 3 as (k date)": "[2026-01-01 2026-01-04] date",
	} {
		checked, err := check(t, alone("read t "+text+" | result"))
		if err != nil {
			t.Fatal(err)
		}
		// What the peers get is the text of the checked plan.
		if checked, err = check(t, ufl.Print(checked.Plan)); err != nil {
			t.Fatal(err)
		}
		read := checked.Ops[0].Spec.(*opgraph.Read)
		constants, values := read.Keys, []string{}
		if constants == nil {
			constants = append(constants, read.Low, read.High)
		}
		for _, e := range constants {
			if values = append(values, e.Value.String()); e.Value.Type != read.Columns[0].Type {
				t.Errorf("%s: %s is %s", text, e, e.Value.Type)
			}
		}
		if got := fmt.Sprint(values, " ", read.Columns[0].Type); got != want {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func TestRecursionHasNoNamespaceOfThePlan(t *testing.T) {
	checked, err := check(t, onOwners("step = receive f | project a + 1; receive m | recurse f by a using step | tree n", "all: scan log | project a | put m by a"))
	if err != nil || len(checked.Namespaces) != 2 || checked.Namespaces[0].Name != "m" || checked.Namespaces[1].Name != "n" {
		t.Errorf("got %+v, %v", checked, err)
	}
}

func TestStreamsThatNeedNotMeetMayDifferInTheirKeys(t *testing.T) {
	const read = "t = read t by k as (k numeric, v text);"
	for statements, put := range map[string]string{
		read + "receive m | join t on a = k | tree n":                 "a::numeric",
		read + "receive m | project a::numeric, s | union t | tree n": "s",
	} {
		if _, err := check(t, onOwners(statements, "all: scan log | put m by "+put)); err != nil {
			t.Errorf("%s: %v", statements, err)
		}
	}
}

func TestRefusalsOfPublishedTablesAndCycles(t *testing.T) {
	const given, seeds = "g = input given; scan log | ", "values (1) as (a) | recurse f "
	for text, want := range map[string]string{
		alone("read t | result"):                                                                                                        `the columns of the published table "t" are not known`,
		alone("read t as (k text) | result"):                                                                                            `how "t" is laid out`,
		local("read t by k as (k text) | result"):                                                                                       `only on owners`,
		alone("read t by k in (1) as (v text) | result"):                                                                                `not among the columns`,
		alone("read t by k in (1.5) as (k bigint) | result"):                                                                            `must be of type bigint`,
		alone("read t by k in (k) as (k bigint) | result"):                                                                              `must be a constant`,
		alone("read t by k as (_row text) | result"):                                                                                    `_row is bigint, not text`,
		alone("read t index k as (v text) | result"):                                                                                    `get "v" with fetch`,
		alone("read t index k to null as (k text) | result"):                                                                            `cannot be NULL`,
		local("scan log | fetch t by k = a | result"):                                                                                   `are not known`,
		local("scan log | fetch t by k = s as (k bigint) | result"):                                                                     `must be of type bigint`,
		local("scan log | full fetch t by k = a as (k bigint) | result"):                                                                `cannot be full`,
		local("scan log | fetch t by k = a as (k bigint, s text) | result"):                                                             `have a column "s"`,
		local(given + "symmetric join g on a < x and a = b | result"):                                                                   `with an equality between its sides`,
		local(given + "eddy join g on a = x, select y > 0 | result"):                                                                    `unknown column "y"`,
		local(given + "eddy join g, join g | result"):                                                                                   `two columns are named "x"`,
		local("scan log | eddy select random() < 0.5 | result"):                                                                         `cannot call random()`,
		local("scan log | eddy " + strings.Repeat("select true, ", limits.EddySteps) + "select true | result"):                          `this has 65`,
		local("s = values (1); " + seeds + "using s | result"):                                                                          `must read its namespace`,
		local("s = receive f | project a, 1; " + seeds + "using s | result"):                                                            `starts with 1 columns, but its step gives 2`,
		local("s = receive f | project a / 2.0; " + seeds + "using s | result"):                                                         `starts as bigint, but its step gives numeric`,
		local("s = receive f; " + seeds + "by a using s | result"):                                                                      `only on owners`,
		local("s = receive f; s | recurse f using s | result"):                                                                          `waits for its own output`,
		local("s = receive f; " + seeds + "using s | union s | result"):                                                                 `only the step of its recurse may`,
		local("t = receive g; s = receive f | recurse g using t; " + seeds + "using s | result"):                                        `cannot lie within another`,
		onOwners("s = receive f; " + seeds + "by random() using s | tree n"):                                                            `cannot call random()`,
		onOwners("s = receive n; values (1) | recurse n using s | tree n"):                                                              `two operators send`,
		onOwners("t = read t by k as (k numeric); receive m | project a as x | join t on x = k | tree n", "all: scan log | put m by a"): `would not meet`,
		onOwners("t = read t by k as (k numeric); s = receive f | semi join t on a = k;" + seeds + "by a using s | tree n"):             `would not meet`,
	} {
		expectRefusal(t, text, want)
	}
}
