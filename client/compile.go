package client

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/sql"
	"github.com/pierql/pier/ufl"
)

// statement is a query that is ready to sign.
type statement struct {
	plan             *opgraph.Plan
	ufl              string
	explain, analyze bool
}

// inputs names the client's own tables that the plan reads.
func (s *statement) inputs() []string {
	var names []string
	s.plan.Walk(func(_ *opgraph.Graph, op *opgraph.Op) {
		if input, ok := op.Spec.(*opgraph.Input); ok && !slices.Contains(names, input.Name) {
			names = append(names, input.Name)
		}
	})
	return names
}

var explainPrefix = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)^\s*explain\s+(analy[sz]e\s+)?`) })

func (q *query) compile(ctx context.Context, text string) (*statement, error) {
	if len(text) > limits.QueryBytes && (len(text) > limits.PlanBytes || !ufl.Is(text)) {
		return nil, badQuery("the query is too long: the limit is %d MB of SQL or %d MB of UFL", limits.QueryBytes>>20, limits.PlanBytes>>20)
	}
	cat := &catalog{q: q, tables: q.conn.tables, hosts: q.conn.hosts}
	if ufl.Is(text) {
		return q.compileUFL(ctx, text, cat)
	}
	if m := explainPrefix().FindStringSubmatch(text); m != nil && ufl.Is(text[len(m[0]):]) {
		// Blanks in the prefix's place keep the positions in errors right.
		s, err := q.compileUFL(ctx, strings.Map(blank, m[0])+text[len(m[0]):], cat)
		if err == nil {
			s.explain, s.analyze, s.ufl = true, m[1] != "", ufl.Print(s.plan)
		}
		return s, err
	}
	compiled, err := sql.Compile(ctx, text, cat, sql.Options{Now: q.started.UTC(), Join: q.settings.join})
	if err != nil {
		return nil, err
	}
	return &statement{plan: compiled.Plan, ufl: ufl.Print(compiled.Plan), explain: compiled.Explain, analyze: compiled.Analyze}, nil
}

func blank(r rune) rune {
	if r == '\n' {
		return r
	}
	return ' '
}

// compileUFL takes the text as written, except that it fills in what the text
// leaves out about tables.
func (q *query) compileUFL(ctx context.Context, text string, cat *catalog) (*statement, error) {
	plan, err := ufl.Parse(text)
	if err != nil {
		return nil, err
	}
	changed := false
	plan.Walk(func(g *opgraph.Graph, op *opgraph.Op) {
		if err == nil {
			var resolved bool
			resolved, err = cat.resolve(ctx, g, op)
			changed = changed || resolved
		}
	})
	if err != nil {
		return nil, err
	}
	if changed {
		text = ufl.Print(plan)
	}
	if _, err := q.check(plan, cat.tables); err != nil {
		return nil, err
	}
	return &statement{plan: plan, ufl: text}, nil
}

func (q *query) check(plan *opgraph.Plan, tables []opgraph.Table) (*opgraph.Checked, error) {
	inputs := map[string]batch.Schema{}
	for name, table := range q.opts.With {
		inputs[name] = table.Schema
	}
	return opgraph.Check(plan, opgraph.Catalog{Tables: tables, Inputs: inputs}, q.started.UTC())
}
