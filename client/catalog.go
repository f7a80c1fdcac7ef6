package client

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/sql"
	"github.com/pierql/pier/ufl"
)

// catalog is the fleet as the compiler sees it.
type catalog struct {
	q      *query
	tables []opgraph.Table
	hosts  int
	inputs map[string]sql.TableStats
}

// Tables implements sql.Catalog.
func (c *catalog) Tables() []opgraph.Table { return c.tables }

// Hosts implements sql.Catalog.
func (c *catalog) Hosts() int { return c.hosts }

// Inputs implements sql.Catalog.
func (c *catalog) Inputs() map[string]sql.TableStats {
	if c.inputs == nil {
		c.inputs = map[string]sql.TableStats{}
		for name, table := range c.q.opts.With {
			c.inputs[name] = table.stats()
		}
	}
	return c.inputs
}

// Published implements sql.Catalog.
func (c *catalog) Published(ctx context.Context, name string) (*sql.Published, error) {
	info, err := c.q.published(ctx, name)
	if err != nil || len(info.Columns) == 0 {
		return nil, err
	}
	table := &sql.Published{Key: string(info.Key), Replicated: info.Replicated}
	table.Rows, table.Bytes, table.Distinct = info.Rows, info.Bytes, info.Distinct
	for _, index := range info.Indexes {
		table.Indexes = append(table.Indexes, string(index))
	}
	for _, p := range info.Profiles {
		table.Profiles = append(table.Profiles, wire.ToProfile(p))
	}
	table.Columns, err = wire.ToSchema(info.Columns)
	return table, err
}

// PublishedNames implements sql.Catalog, by asking for a name that no table can have.
func (c *catalog) PublishedNames(ctx context.Context) ([]string, error) {
	info, err := c.q.published(ctx, "")
	return info.GetNames(), err
}

func (c *catalog) table(name string) (opgraph.Table, bool) {
	i := slices.IndexFunc(c.tables, func(t opgraph.Table) bool { return t.Name == name })
	if i < 0 {
		return opgraph.Table{}, false
	}
	return c.tables[i], true
}

// describeQuery asks every host about a table. The table's name is a stand-in.
const describeQuery = `
opgraph describe on %s {
  describe t
  | %s group by name, type: min(position) as position, sum(rows) as rows, sum(bytes) as bytes,
      sum(distinct_values) as distinct_sum, max(distinct_values) as distinct_max
  %s
  | sort position, name | result;
}`

// The columns of describeQuery's result.
const (
	describedName = iota
	describedType
	_
	describedRows
	describedBytes
	describedDistinctSum
	describedDistinctMax
)

// Describe implements sql.Catalog, by a query of its own. Hosts that miss it are
// not lost to the answer: the scan fails on one whose data does not fit.
func (c *catalog) Describe(ctx context.Context, ref opgraph.TableRef) (sql.TableStats, error) {
	text := fmt.Sprintf(describeQuery, "all", "partial", "| tree described; } opgraph unite on proxy { receive described | merge")
	if table, _ := c.table(ref.Table); table.ProxyOnly || c.hosts == 1 {
		text = fmt.Sprintf(describeQuery, "proxy", "", "")
	}
	plan, err := ufl.Parse(text)
	if err != nil {
		return sql.TableStats{}, err
	}
	plan.Walk(func(_ *opgraph.Graph, op *opgraph.Op) {
		if describe, ok := op.Spec.(*opgraph.Describe); ok {
			describe.TableRef = ref
		}
	})
	rows, err := c.q.send(ctx, &statement{plan: plan, ufl: ufl.Print(plan)})
	if err != nil {
		return sql.TableStats{}, err
	}
	defer rows.Close()
	all := batch.New(rows.Schema())
	for {
		b, err := rows.Next()
		if err != nil {
			return sql.TableStats{}, err
		}
		if b == nil {
			break
		}
		all.Append(b)
	}
	if report := rows.Report(); all.Rows == 0 && !report.Complete && len(report.Missing) > 0 {
		m := report.Missing[0]
		return sql.TableStats{}, &FailedError{
			Reason: fmt.Sprintf("no host that answered has a %s file with any columns there, and %s is missing: %s", ref.Table, m.Host, m.Reason),
			Report: report,
		}
	}
	return unite(all)
}

// unite joins the descriptions of a column that has different types on different
// hosts.
func unite(described *batch.Batch) (sql.TableStats, error) {
	type totals struct{ rows, bytes, distinctSum, distinctMax int64 }
	stats := sql.TableStats{Columns: batch.Schema{}}
	var sums []totals
	index := map[string]int{}
	for i := range described.Rows {
		cell := func(column int) batch.Value { return described.Cols[column].Value(i) }
		name := cell(describedName).Str
		t, ok := batch.ParseType(cell(describedType).Str)
		if !ok {
			return stats, fmt.Errorf("a host gave column %q the unknown type %q", name, cell(describedType).Str)
		}
		c, seen := index[name]
		if !seen {
			c, index[name] = len(sums), len(sums)
			stats.Columns, sums = append(stats.Columns, batch.Column{Name: name}), append(sums, totals{})
		}
		stats.Columns[c].Type = batch.Widen(stats.Columns[c].Type, t)
		sums[c].rows += cell(describedRows).Int
		sums[c].bytes += cell(describedBytes).Int
		sums[c].distinctSum += cell(describedDistinctSum).Int
		sums[c].distinctMax = max(sums[c].distinctMax, cell(describedDistinctMax).Int)
	}
	for c, sum := range sums {
		if stats.Columns[c].Type == batch.NullType {
			stats.Columns[c].Type = batch.TextType
		}
		stats.Rows, stats.Bytes = max(stats.Rows, sum.rows), max(stats.Bytes, sum.bytes)
		// Values that seldom repeat on one host seldom repeat between hosts.
		unique := math.Pow(min(float64(sum.distinctSum)/float64(max(sum.rows, 1)), 1), 3)
		stats.Distinct = append(stats.Distinct, sum.distinctMax+int64(unique*float64(sum.distinctSum-sum.distinctMax)))
	}
	return stats, nil
}
