package tpch

import (
	"strconv"
	"strings"

	"github.com/pierql/pier/bench/oracle/duckdb"
)

// Answer is DuckDB's rows for a query, as Rounded text.
func (d *Data) Answer(query string) ([][]string, error) {
	rows, err := duckdb.Rows(d.DB, query)
	return Rounded(rows), err
}

// Rounded spells each fraction alike, in place. DuckDB divides in floating point
// and Pier in decimal, so they agree to 14 digits.
func Rounded(rows [][]string) [][]string {
	for _, row := range rows {
		for i, cell := range row {
			if f, err := strconv.ParseFloat(cell, 64); err == nil && strings.Contains(cell, ".") {
				row[i] = strconv.FormatFloat(f, 'g', 14, 64)
			}
		}
	}
	return rows
}
