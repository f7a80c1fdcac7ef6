package syslog

import (
	"slices"
	"strings"

	"github.com/pierql/pier/access/lines"
	"github.com/pierql/pier/opgraph/batch"
)

// readStructured reads what follows the time in RFC 5424.
func (e *event) readStructured(body string) {
	var header [4]string
	for i := range header {
		if header[i], body = cutWord(body); header[i] == "-" {
			header[i] = ""
		}
	}
	e.hostname, e.program, e.process, e.messageID = header[0], header[1], header[2], header[3]
	e.tag = e.program

	rest, none := strings.CutPrefix(body, "-")
	for ok := !none; ok; {
		_, rest, ok = cutElement(rest, nil)
	}
	if len(rest) == len(body) || rest != "" && rest[0] != ' ' {
		e.message, e.bodyGarbled = body, true
		return
	}
	if !none {
		e.elements = body[:len(body)-len(rest)]
	}
	// rsyslog leaves in the space that followed a traditional tag.
	e.message = strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(rest, " "), " "), "\ufeff")
}

// param is a parameter of an element, still escaped.
type param struct{ name, value string }

// cutElement reads [id name="value" …] and adds to params, unless that is nil.
// If there is no element, rest is s.
func cutElement(s string, params *[]param) (id, rest string, ok bool) {
	end := strings.IndexAny(s, " ]")
	if end < 2 || s[0] != '[' {
		return "", s, false
	}
	for id, rest = s[1:end], s[end:]; strings.HasPrefix(rest, " "); {
		name, value, found := strings.Cut(rest[1:], `="`)
		if !found || name == "" || strings.ContainsAny(name, ` ]"`) {
			return "", s, false
		}
		for end = 0; end < len(value) && value[end] != '"'; end++ {
			if value[end] == '\\' {
				end++
			}
		}
		if end >= len(value) {
			return "", s, false
		}
		if rest = value[end+1:]; params != nil {
			*params = append(*params, param{name, value[:end]})
		}
	}
	if rest, ok = strings.CutPrefix(rest, "]"); !ok {
		return "", s, false
	}
	return id, rest, true
}

// appendElements writes each element as an object. The values of a name that is
// repeated make an array.
func (d *decoder) appendElements(object []byte, elements string) []byte {
	for elements != "" {
		var id string
		d.params = d.params[:0]
		id, elements, _ = cutElement(elements, &d.params)
		slices.SortStableFunc(d.params, func(a, b param) int { return strings.Compare(a.name, b.name) })
		object = append(lines.AppendKey(object, id), '{')
		for i, p := range d.params {
			follows := i > 0 && d.params[i-1].name == p.name
			leads := i+1 < len(d.params) && d.params[i+1].name == p.name
			switch {
			case follows:
				object = append(object, ',')
			case leads:
				object = append(lines.AppendKey(object, p.name), '[')
			default:
				object = lines.AppendKey(object, p.name)
			}
			if object = batch.AppendJSONString(object, d.unescape(p.value)); follows && !leads {
				object = append(object, ']')
			}
		}
		object = append(object, '}')
	}
	return object
}

// unescape is valid until the next call. As the RFC says, a backslash before any
// other character stands for itself.
func (d *decoder) unescape(value string) string {
	d.scratch = d.scratch[:0]
	for i := 0; i < len(value); i++ {
		if value[i] == '\\' && i+1 < len(value) && strings.IndexByte(`"\]`, value[i+1]) >= 0 {
			i++
		}
		d.scratch = append(d.scratch, value[i])
	}
	return batch.View(d.scratch)
}
