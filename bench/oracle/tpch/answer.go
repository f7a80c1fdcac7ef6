package tpch

import (
	"database/sql"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Answer is DuckDB's rows for a query, as Rounded text.
func (d *Data) Answer(query string) ([][]string, error) {
	rows, err := d.Query(query)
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
		cells[i] = new(sql.Null[any])
	}
	var answer [][]string
	for rows.Next() {
		if err := rows.Scan(cells...); err != nil {
			return nil, err
		}
		row := make([]string, len(cells))
		for i, cell := range cells {
			switch v := cell.(*sql.Null[any]).V.(type) {
			case nil:
			case time.Time:
				row[i] = v.Format(time.DateOnly)
			default:
				row[i] = fmt.Sprint(v)
			}
		}
		answer = append(answer, row)
	}
	return Rounded(answer), rows.Err()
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
