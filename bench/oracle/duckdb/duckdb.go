// Package duckdb runs queries on the DuckDB that Pier is compared with.
package duckdb

import (
	"database/sql"
	"fmt"
	"time"

	_ "github.com/duckdb/duckdb-go/v2" // the driver
)

// Open makes a database in memory. It never downloads an extension.
func Open() (*sql.DB, error) { return sql.Open("duckdb", "?autoinstall_known_extensions=false") }

// Rows gives a query's rows as text. NULL is empty, and of a time only the date is kept.
func Rows(db *sql.DB, query string) ([][]string, error) {
	rows, err := db.Query(query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells := make([]any, len(columns))
	for i := range cells {
		cells[i] = new(any)
	}
	var answer [][]string
	for rows.Next() {
		if err := rows.Scan(cells...); err != nil {
			return nil, err
		}
		row := make([]string, len(cells))
		for i, cell := range cells {
			switch v := (*cell.(*any)).(type) {
			case nil:
			case time.Time:
				row[i] = v.Format(time.DateOnly)
			default:
				row[i] = fmt.Sprint(v)
			}
		}
		answer = append(answer, row)
	}
	return answer, rows.Err()
}
