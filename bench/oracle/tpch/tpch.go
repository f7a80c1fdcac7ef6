// Package tpch takes TPC-H's tables and queries from DuckDB, which has both built
// in, and puts them in a form that Pier can run.
package tpch

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/pierql/pier/bench/oracle/duckdb"
)

// Tables names the tables.
var Tables = []string{"customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"}

// Data is a DuckDB database that holds the tables.
type Data struct {
	*sql.DB
	// Queries are the texts of queries 1 to 22.
	Queries []string
}

// Generate makes the tables at a scale factor.
func Generate(scale float64) (*Data, error) {
	db, err := duckdb.Open()
	if err != nil {
		return nil, err
	}
	d := &Data{DB: db, Queries: make([]string, 22)}
	_, err = db.Exec(fmt.Sprintf("CALL dbgen(sf = %g)", scale))
	for i := 0; err == nil && i < len(d.Queries); i++ {
		err = db.QueryRow("SELECT query FROM tpch_queries() WHERE query_nr = ?", i+1).Scan(&d.Queries[i])
	}
	if err != nil {
		db.Close()
		return nil, err
	}
	return d, nil
}

// File is where Write puts a table.
func File(dir, table string) string { return filepath.Join(dir, table+".parquet") }

// Write saves share i of n of each table as Parquet. Rows are dealt by a hash of
// their position, so no key says where its rows are.
func (d *Data) Write(dir string, i, n int) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, table := range Tables {
		_, err := d.Exec(fmt.Sprintf("COPY (FROM %s WHERE hash(rowid, '%[1]s') %% %d = %d) TO %s", table, n, i, quote(File(dir, table))))
		if err != nil {
			return err
		}
	}
	return nil
}

// Over makes a query read its tables from the files in dir, by a WITH clause.
// reader is the function that reads Parquet.
func Over(query, reader, dir string) string {
	var tables []string
	for _, table := range Tables {
		if strings.Contains(query, table) {
			tables = append(tables, fmt.Sprintf("%s AS NOT MATERIALIZED (SELECT * FROM %s(%s))", table, reader, quote(File(dir, table))))
		}
	}
	if rest, ok := strings.CutPrefix(query, "WITH "); ok {
		tables, query = append(tables, rest), ""
	}
	return "WITH " + strings.Join(tables, ",\n") + "\n" + query
}

func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }
