package syslog

import (
	"strings"

	"github.com/pierql/pier/access/lines"
)

type format uint8

const (
	unknown format = iota
	traditional
	rfc5424
)

// state is whether a line has a field.
type state uint8

const (
	absent state = iota
	present
	garbled
)

// event is a line, in pieces. A text that is absent is empty.
type event struct {
	format         format
	priority, time state
	bodyGarbled    bool
	code, ts       int64

	hostname, tag, program, process, messageID, elements, message string
}

// cutHeader reads the priority and the time, and returns the rest of the line.
func (e *event) cutHeader(line string, times *timeReader) (body string) {
	const highestCode = 23*8 + 7
	if line[0] == '<' {
		if end := 1 + lines.CountDigits(line[1:]); end > 1 && strings.HasPrefix(line[end:], ">") {
			e.priority = garbled
			if code, ok := lines.Number(line[1:end]); ok && code <= highestCode {
				e.code, e.priority = code, present
			}
			line = line[end+1:]
		}
	}
	if digits := lines.CountDigits(line); digits > 0 && digits <= 2 && strings.HasPrefix(line[digits:], " ") {
		stamp, body := cutWord(line[digits+1:])
		ts, n := times.clock.ISO(stamp)
		switch {
		case n > 0 && n == len(stamp):
			e.ts, e.time = ts, present
		case e.priority == absent:
			return line
		case stamp != "-":
			e.time = garbled
		}
		e.format = rfc5424
		return body
	}
	var n int
	if e.ts, n, e.time = times.cut(line); n > 0 {
		e.format = traditional
	}
	return line[n:]
}

func cutWord(s string) (word, rest string) {
	if i := strings.IndexByte(s, ' '); i >= 0 {
		return s[:i], s[i+1:]
	}
	return s, ""
}

// readBody reads what follows the time. What has no other place is the message.
func (e *event) readBody(body string) {
	switch {
	case e.format == unknown:
		e.message = body
	case e.format == rfc5424:
		e.readStructured(body)
	case strings.HasPrefix(body, ":"):
		e.message = strings.TrimPrefix(body[1:], " ")
	default:
		for body != "" && body[0] == ' ' {
			body = body[1:]
		}
		// A word that ends in a colon is the tag already, unless it is an IPv6 address.
		if word, rest := cutWord(body); !strings.HasSuffix(word, ":") || strings.HasSuffix(word, "::") {
			e.hostname, body = word, rest
		}
		e.message = e.cutTag(body)
	}
}

// cutTag reads "name:" or "name[pid]:", if the text starts so, and returns the rest.
func (e *event) cutTag(text string) (message string) {
	word, message := cutWord(text)
	tag, colon := strings.CutSuffix(word, ":")
	if !colon && !strings.HasSuffix(word, "]") {
		if tag = oddTag(text); tag == "" {
			return text
		}
		message, colon = strings.TrimPrefix(text[len(tag)+1:], " "), true
	}
	var process string
	if strings.HasSuffix(tag, "]") {
		if open := strings.LastIndexByte(tag, '['); open >= 0 {
			tag, process = tag[:open], tag[open+1:len(tag)-1]
		}
	}
	if _, numeric := lines.Number(process); !colon && (tag == "" || !numeric) {
		return text
	}
	e.tag, e.program, e.process = tag, programOf(tag), process
	return message
}

// oddTag finds a tag that is not the first word: one with a version, as in
// "syslogd 1.4.1:", and one that a pid marks, as in "Web Content[12]:" and
// "cron[12]:started".
func oddTag(text string) string {
	const longestTag = 64
	tag, _, found := strings.Cut(text[:min(len(text), longestTag)], ":")
	if !found {
		return ""
	}
	if _, version := cutWord(tag); isVersion(version) {
		return tag
	}
	_, pid, _ := strings.Cut(tag, "[")
	if digits := lines.CountDigits(pid); digits > 0 && pid[digits:] == "]" {
		return tag
	}
	return ""
}

func isVersion(s string) bool {
	digits := lines.CountDigits(s)
	return digits > 0 && strings.HasPrefix(s[digits:], ".") && !strings.Contains(s, " ")
}

// programOf drops what follows the name in "sshd(pam_unix)" and "syslogd 1.4.1".
func programOf(tag string) string {
	if strings.HasSuffix(tag, ")") {
		if open := strings.IndexByte(tag, '('); open > 0 {
			return strings.TrimRight(tag[:open], " ")
		}
	}
	if name, version := cutWord(tag); isVersion(version) {
		return name
	}
	return tag
}
