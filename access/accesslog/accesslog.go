// Package accesslog reads web servers' access logs: the common and combined
// formats and their usual variations.
//
// A line is read from its middle: the bracketed time and the quoted request
// are found first, and the other fields lie before or after them. Each column
// is then decoded by a loop of its own, and only if it is wanted. Wherever there
// is a short cut for the usual form, the careful path gives the same value.
// Texts are kept as they were written, escapes included.
package accesslog

import (
	"context"
	"slices"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/access/lines"
	"github.com/pierql/pier/opgraph/batch"
)

// Source is the access_log table.
var Source access.Source = source{}

type source struct {
	// careful turns the short cuts off, so that tests can compare.
	careful bool
}

func (source) Info() access.Info {
	return access.Info{
		Name: "access_log",
		Columns: batch.Schema{
			{Name: "ts", Type: batch.TimestampType},
			{Name: access.HostColumn, Type: batch.TextType},
			{Name: "client", Type: batch.TextType},
			{Name: "client_ip", Type: batch.InetType},
			{Name: "username", Type: batch.TextType},
			{Name: "vhost", Type: batch.TextType},
			{Name: "method", Type: batch.TextType},
			{Name: "path", Type: batch.TextType},
			{Name: "query", Type: batch.TextType},
			{Name: "protocol", Type: batch.TextType},
			{Name: "status", Type: batch.IntType},
			{Name: "bytes", Type: batch.IntType},
			{Name: "referer", Type: batch.TextType},
			{Name: "user_agent", Type: batch.TextType},
			{Name: "request_time", Type: batch.FloatType},
			{Name: "fields", Type: batch.JSONType},
			{Name: lines.LineColumn, Type: batch.TextType},
			{Name: access.FileColumn, Type: batch.TextType},
		},
		Options: []string{lines.ZoneOption},
	}
}

func (s source) Scan(ctx context.Context, req *access.Request) (access.Stats, error) {
	return lines.Table{
		Usual: []string{
			"/var/log/nginx/*access.log*",
			"/var/log/apache2/*access.log*",
			"/var/log/httpd/*access_log*",
			"/var/log/lighttpd/access.log*",
		},
		Verbatim: []string{"client", "username", "vhost", "method", "path", "query", "protocol", "referer", "user_agent"},
		Stops:    true,
		NewDecoder: func(out *access.Output, clock *lines.Clock) lines.Decoder {
			return newDecoder(out, clock, !s.careful)
		},
	}.Scan(ctx, req)
}

// decoder is one worker's. A vector is nil if its column is not wanted.
type decoder struct {
	ts, client, clientIP, username, vhost *batch.Vector
	method, path, query, protocol         *batch.Vector
	status, bytes, referer, userAgent     *batch.Vector
	requestTime, fields                   *batch.Vector

	shortCuts bool
	passes    []func()
	times     timeReader

	rows    *lines.Rows
	text    string
	records []record
	tail    tail
	object  []byte
}

func newDecoder(out *access.Output, clock *lines.Clock, shortCuts bool) *decoder {
	d := &decoder{
		ts: out.Column("ts"), client: out.Column("client"), clientIP: out.Column("client_ip"),
		username: out.Column("username"), vhost: out.Column("vhost"),
		method: out.Column("method"), path: out.Column("path"), query: out.Column("query"), protocol: out.Column("protocol"),
		status: out.Column("status"), bytes: out.Column("bytes"),
		referer: out.Column("referer"), userAgent: out.Column("user_agent"),
		requestTime: out.Column("request_time"), fields: out.Column("fields"),
		shortCuts: shortCuts, times: timeReader{clock: clock},
	}
	pass := func(decode func(), columns ...*batch.Vector) {
		if slices.ContainsFunc(columns, func(v *batch.Vector) bool { return v != nil }) {
			d.passes = append(d.passes, decode)
		}
	}
	pass(d.decodeTimes, d.ts)
	pass(d.decodeAddresses, d.clientIP)
	pass(d.decodeNames, d.client, d.username, d.vhost)
	pass(d.decodeRequests, d.method, d.path, d.query, d.protocol)
	pass(d.decodeStatuses, d.status)
	pass(d.decodeSizes, d.bytes)
	pass(d.decodeHeaders, d.referer, d.userAgent)
	pass(d.decodeRequestTimes, d.requestTime)
	pass(d.decodeFields, d.fields)
	return d
}

func (d *decoder) Decode(rows *lines.Rows) {
	d.rows, d.text = rows, rows.Index.Text
	d.locate()
	for _, pass := range d.passes {
		pass()
	}
}

// setField stores a text for which "-" means none.
func setField(v *batch.Vector, i int, text string) {
	lines.SetText(v, i, text, text != "-")
}
