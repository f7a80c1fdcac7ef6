package main

import (
	"database/sql"
	"fmt"
	"strings"

	"github.com/pierql/pier/bench/oracle/duckdb"
	"github.com/pierql/pier/internal/generate"
)

// duckLog reads a combined log as an expert would: by delimiter, with the types
// given and no sniffing.
const duckLog = `read_csv(%s, delim = ' ', quote = '"', escape = '\', header = false, auto_detect = false, nullstr = '-',
	columns = {client: 'VARCHAR', ident: 'VARCHAR', username: 'VARCHAR', time: 'VARCHAR', zone: 'VARCHAR',
	request: 'VARCHAR', status: 'INTEGER', bytes: 'BIGINT', referer: 'VARCHAR', user_agent: 'VARCHAR'})`

const (
	countByStatus = "SELECT status, count(*) FROM %s GROUP BY 1 ORDER BY 1"
	topAddresses  = "SELECT client_ip, sum(bytes) AS b FROM %s GROUP BY 1 ORDER BY b DESC NULLS LAST LIMIT 10"
)

// logQueries are in Pier's SQL, and in DuckDB's where that differs.
var logQueries = []struct{ name, pier, duck string }{
	{"count by status", countByStatus, countByStatus},
	{"top ten addresses by bytes", topAddresses, strings.Replace(topAddresses, "client_ip", "client", 1)},
	{
		"5xx by minute",
		"SELECT to_char(date_trunc('minute', ts), 'HH24:MI') AS m, count(*) FROM %s WHERE status >= 500 GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10",
		`SELECT strftime(strptime(time, '[%%d/%%b/%%Y:%%H:%%M:%%S'), '%%H:%%M') AS m, count(*) FROM %s WHERE status >= 500 GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10`,
	},
	{
		"distinct clients by agent",
		"SELECT count(DISTINCT client), count(*) FROM %s GROUP BY user_agent ORDER BY 1 DESC, 2 DESC LIMIT 10",
		"SELECT count(DISTINCT client), count(*) FROM %s GROUP BY user_agent ORDER BY 1 DESC, 2 DESC LIMIT 10",
	},
}

func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

func (b *bench) logs() error {
	path, err := b.file("access.log", b.records, generate.AccessLog)
	if err != nil {
		return err
	}
	db, err := duckdb.Open()
	if err != nil {
		return err
	}
	defer db.Close()
	version, err := duck(db, "SELECT version()")()
	if err != nil {
		return err
	}

	t := newTable(fmt.Sprintf("An access log of %d lines. Pier is a whole process; DuckDB %s is already open.", b.records, version[0][0]),
		"Query", "Pier", "DuckDB", "DuckDB / Pier", "Pier / reading on one core", "Pier's anonymous memory")
	for _, q := range logQueries {
		text := fmt.Sprintf(q.pier, "access_log("+quote(path)+")")
		times, err := race(b.runs, b.process(text), duck(db, fmt.Sprintf(q.duck, fmt.Sprintf(duckLog, quote(path)))), readAll(path))
		if err != nil {
			return fmt.Errorf("%s: %w", q.name, err)
		}
		peak, _, err := b.peakAnonymous(text)
		if err != nil {
			return err
		}
		t.AppendRow([]any{q.name, times.median(0), times.median(1), times.ratio(1, 0), times.ratio(0, 2), megabytes(peak)})
	}
	t.RenderMarkdown()
	return nil
}

func duck(db *sql.DB, query string) contender {
	return func() (answer, error) { return duckdb.Rows(db, query) }
}
