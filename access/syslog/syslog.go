// Package syslog reads the text logs that syslog daemons write: RFC 3164 with or
// without a priority, the same with ISO 8601 times, and RFC 5424. Each line is
// judged by itself, so a file may mix them.
package syslog

import (
	"context"
	"slices"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/access/lines"
	"github.com/pierql/pier/opgraph/batch"
)

// Source is the syslog table.
var Source access.Source = source{}

type source struct{}

var verbatim = []string{"hostname", "program", "message"}

func (source) Info() access.Info {
	return access.Info{
		Name: "syslog",
		Columns: batch.Schema{
			{Name: "ts", Type: batch.TimestampType},
			{Name: access.HostColumn, Type: batch.TextType},
			{Name: "hostname", Type: batch.TextType},
			{Name: "facility", Type: batch.IntType},
			{Name: "priority", Type: batch.IntType},
			{Name: "program", Type: batch.TextType},
			{Name: "pid", Type: batch.IntType},
			{Name: "message", Type: batch.TextType},
			{Name: "fields", Type: batch.JSONType},
			{Name: lines.LineColumn, Type: batch.TextType},
			{Name: access.FileColumn, Type: batch.TextType},
		},
		Options: []string{lines.ZoneOption},
	}
}

func (source) Scan(ctx context.Context, req *access.Request) (access.Stats, error) {
	table := lines.Table{Verbatim: verbatim, NewDecoder: newDecoder}
	if len(req.Args) == 0 {
		table.Usual = usualPlaces(ctx, req.Host.Files)
	}
	return table.Scan(ctx, req)
}

// usualPlaces chooses files that hold each event once. On Debian and Ubuntu,
// syslog has all but the authentication events, and messages, kern.log and the
// like repeat parts of it. On RHEL, messages has all but those, mail and cron.
func usualPlaces(ctx context.Context, files *access.Files) []string {
	debian, rhel, split := rotations("syslog"), rotations("messages"), rotations("kern.log", "daemon.log", "user.log", "mail.log", "cron.log")
	auth := rotations("auth.log", "secure")
	switch {
	case files.Match(ctx, debian):
		return slices.Concat(debian, auth)
	case files.Match(ctx, rhel):
		return slices.Concat(rhel, auth, rotations("maillog", "cron"))
	case files.Match(ctx, split):
		return slices.Concat(split, auth)
	}
	return slices.Concat(debian, rhel, auth)
}

// rotations matches logs and their numbered or dated older files, but not
// syslog-ng's folder or cron.log for cron.
func rotations(names ...string) (globs []string) {
	for _, name := range names {
		globs = append(globs, "/var/log/"+name, "/var/log/"+name+`[.\-][0-9]*`)
	}
	return globs
}

// decoder is one worker's. A vector is nil if its column is not wanted.
type decoder struct {
	ts, hostname, facility, priority, program, pid, message, fields *batch.Vector

	times           timeReader
	object, scratch []byte
	params          []param
}

func newDecoder(out *access.Output, clock *lines.Clock) lines.Decoder {
	return &decoder{
		ts: out.Column("ts"), hostname: out.Column("hostname"),
		facility: out.Column("facility"), priority: out.Column("priority"),
		program: out.Column("program"), pid: out.Column("pid"),
		message: out.Column("message"), fields: out.Column("fields"),
		times: timeReader{clock: clock},
	}
}

func (d *decoder) Decode(rows *lines.Rows) {
	d.times.setFile(rows.File.ModTime)
	wantsPriority := d.facility != nil || d.priority != nil
	wantsBody := d.hostname != nil || d.program != nil || d.pid != nil || d.message != nil || d.fields != nil
	for i, l := range rows.Lines {
		var e event
		body := e.cutHeader(rows.Index.Line(l), &d.times)
		lines.SetInt(d.ts, i, e.ts, e.time == present)
		lines.SetInt(d.facility, i, e.code/8, e.priority == present)
		lines.SetInt(d.priority, i, e.code%8, e.priority == present)
		if wantsBody {
			e.readBody(body)
			d.setBody(i, &e)
		}
		if e.format == unknown || d.ts != nil && e.time == garbled || wantsPriority && e.priority == garbled || e.bodyGarbled {
			rows.Unreadable(i)
		}
	}
}

func (d *decoder) setBody(i int, e *event) {
	lines.SetText(d.hostname, i, e.hostname, e.hostname != "")
	lines.SetText(d.program, i, e.program, e.program != "")
	lines.SetText(d.message, i, e.message, true)
	if d.pid != nil {
		pid, ok := lines.Number(e.process)
		lines.SetInt(d.pid, i, pid, ok)
	}
	if d.fields == nil {
		return
	}
	object := lines.StartObject(d.object)
	if e.tag != e.program {
		object = lines.AppendMember(object, "tag", e.tag)
	}
	if _, ok := lines.Number(e.process); !ok && e.process != "" {
		object = lines.AppendMember(object, "procid", e.process)
	}
	if e.messageID != "" {
		object = lines.AppendMember(object, "msgid", e.messageID)
	}
	d.object = d.appendElements(object, e.elements)
	lines.SetObject(d.fields, i, d.object)
}
