package bind

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
	"github.com/pierql/pier/sql/syntax"
	ufl "github.com/pierql/pier/ufl/syntax"
)

// guessedRows is the size that a log is taken to have on each host. It is large,
// since moving a large table by mistake costs more than sparing a small one.
const guessedRows = 1e6

// The functions that give rows, in FROM or in the select list.
const (
	unnest         = "unnest"
	generateSeries = "generate_series"
)

// table binds a named table, which the query knows as alias.
func (b *binder) table(t *syntax.Table, alias string, s *scope) (*relation, error) {
	name := t.Name
	if t.Path != nil {
		return nil, expr.Errorf(t.Path.Pos, "a path needs the kind of its table, as in csv(%[1]s) or access_log(%[1]s)", expr.QuoteString(t.Path.Value))
	}
	if err := b.countSource(name.Pos); err != nil {
		return nil, err
	}
	if t.Arguments == nil {
		for in := s; in != nil; in = in.parent {
			if in.cte != nil && in.cte.Name.Name == name.Name {
				return b.readCommonTable(in.cte, name.Pos)
			}
		}
		if stats, ok := b.catalog.Inputs[name.Name]; ok {
			scan := &logical.Scan{Source: logical.Client, Rows: float64(stats.Rows), Measured: true}
			scan.Table, scan.Label = name.Name, name.Name
			return b.scan(scan, stats, 0, alias), nil
		}
	}
	if name.Name == unnest && t.Arguments != nil {
		return b.unnestTable(t, s)
	}
	i := slices.IndexFunc(b.catalog.Tables, func(table opgraph.Table) bool { return table.Name == name.Name })
	if i < 0 {
		return b.published(t, alias, s)
	}
	ref, err := (&ufl.Converter{}).TableRef(name.Name, t.Arguments)
	if err != nil {
		return nil, err
	}
	if err := opgraph.BindTableRef(&ref, &b.catalog.Tables[i], expr.Scope{Now: b.Now}); err != nil {
		return nil, err
	}
	return b.builtIn(&b.catalog.Tables[i], ref, alias)
}

func (b *binder) unknownTable(t *syntax.Table, s *scope) error {
	name := t.Name
	if t.Arguments != nil && (name.Name == "tumble" || name.Name == "hop") {
		return expr.Errorf(name.Pos, "%s is not supported; group by date_bin(size, ts, origin) or date_trunc instead", name.Name)
	}
	var known []string
	for in := s; in != nil; in = in.parent {
		if in.cte != nil {
			known = append(known, in.cte.Name.Name)
		}
	}
	known = append(known, slices.Sorted(maps.Keys(b.catalog.Inputs))...)
	if slices.Contains(known, name.Name) {
		return expr.Errorf(name.Pos, "%s takes no arguments", name.Name)
	}
	for _, table := range b.catalog.Tables {
		known = append(known, table.Name)
	}
	// The names only serve a suggestion.
	published, _ := b.catalog.PublishedNames()
	hint := expr.Suggest(name.Name, append(known, published...))
	if hint == "" {
		hint = "; SHOW TABLES lists them"
	}
	return expr.Errorf(name.Pos, "there is no table %q%s", name.Name, hint)
}

func (b *binder) builtIn(table *opgraph.Table, ref opgraph.TableRef, alias string) (*relation, error) {
	hosts := float64(b.catalog.Hosts)
	scan := &logical.Scan{Scan: opgraph.Scan{TableRef: ref}, Label: table.Name, Rows: guessedRows * hosts}
	switch {
	case table.Name == "hosts":
		scan.Source, scan.Rows, scan.Measured = logical.Roster, hosts, true
	case table.ProxyOnly:
		scan.Source = logical.Proxy
	}
	if table.Columns != nil {
		return b.scan(scan, Stats{Columns: table.Columns}, 0, alias), nil
	}

	stats, err := b.describe(ref)
	if err != nil {
		return nil, err
	}
	if stem := fileStem(ref); stem != "" {
		if scan.Label = stem; alias == table.Name {
			alias = stem
		}
	}
	if stats.Rows > 0 {
		scan.Rows, scan.Measured = float64(stats.Rows), true
	}
	scan.Columns = append(batch.Schema{}, stats.Columns...)
	for i, c := range scan.Columns {
		if c.Type == batch.NullType {
			scan.Columns[i].Type = batch.TextType
		}
	}
	origin := batch.Schema{{Name: "host", Type: batch.TextType}, {Name: "_file", Type: batch.TextType}}
	stats.Columns = slices.Concat(scan.Columns, origin)
	rel := b.scan(scan, stats, len(origin), alias)
	if table.ProxyOnly {
		rel.cols = shown(rel.cols)
	}
	return rel, nil
}

// fileStem is the "orders" of csv('/data/orders-*.csv'), or empty if there is no
// such word.
func fileStem(ref opgraph.TableRef) string {
	if len(ref.Args) == 0 {
		return ""
	}
	file := strings.ToLower(path.Base(ref.Args[0].Value.Str))
	return file[:len(file)-len(strings.TrimLeft(file, "abcdefghijklmnopqrstuvwxyz_"))]
}

func (b *binder) describe(ref opgraph.TableRef) (Stats, error) {
	key := fmt.Sprintf("%q %q", ref.Table, ref.Args)
	for _, option := range ref.Options {
		key += fmt.Sprintf(" %q %q", option.Name, option.Expr)
	}
	if stats, known := b.described[key]; known {
		return stats, nil
	}
	stats, err := b.catalog.Describe(ref)
	if err == nil {
		b.described[key] = stats
	}
	return stats, err
}

// scan gives a Scan its columns, of which * leaves out the last few.
func (b *binder) scan(scan *logical.Scan, stats Stats, hidden int, alias string) *relation {
	rel := &relation{cols: make([]column, len(stats.Columns))}
	for i, c := range stats.Columns {
		meta := logical.Column{Name: c.Name, Table: alias, Type: c.Type}
		if i < len(stats.Distinct) {
			meta.Distinct, meta.Rows = float64(stats.Distinct[i]), scan.Rows
		}
		if i < len(stats.Profiles) && stats.Profiles[i].Width > 0 {
			meta.Profile = &stats.Profiles[i]
		}
		isHost := c.Name == "host" && (scan.Source == logical.Fleet || scan.Source == logical.Roster)
		if isHost {
			meta.Distinct = float64(b.catalog.Hosts)
		}
		rel.cols[i] = column{name: c.Name, id: b.Add(meta), hidden: i >= len(stats.Columns)-hidden}
		if isHost {
			scan.Host = rel.cols[i].id
		}
	}
	scan.Cols = idsOf(rel.cols)
	rel.node = logical.New(scan)
	return rel
}

func (b *binder) unnestTable(t *syntax.Table, s *scope) (*relation, error) {
	k := b.newBlock(s, visible{}, logical.OneRow())
	op, err := k.unnest(t.Name.Pos, t.Arguments)
	if err != nil {
		return nil, err
	}
	if err := k.attach(op.Array); err != nil {
		return nil, err
	}
	return &relation{node: logical.New(op, k.node), cols: []column{{name: unnest, id: op.Element}}}, nil
}

func (k *block) unnest(pos expr.Pos, args *ufl.Arguments) (*logical.Unnest, error) {
	if len(args.Args) != 1 || args.Named != nil {
		return nil, expr.Errorf(pos, "unnest takes one array")
	}
	array, err := k.value(args.Args[0])
	if err != nil {
		return nil, err
	}
	if array.Type.Kind != batch.Array {
		return nil, expr.Errorf(args.Args[0].Position(), "unnest needs an array, but this is %s", array.Type)
	}
	return &logical.Unnest{Element: k.Add(logical.Column{Name: unnest, Type: array.Type.Element()}), Array: array}, nil
}
