package accesslog

import (
	"math/bits"
	"strings"

	"github.com/pierql/pier/access/lines"
	"github.com/pierql/pier/opgraph/batch"
)

// prefix is the fields before the time. One that is absent is "-".
type prefix struct {
	vhost, port, client, ident, user string
}

const anonymous = " - - "

func (d *decoder) prefixOf(r *record) prefix {
	if !r.recognized() {
		return parsePrefix("")
	}
	text := d.text[r.start:r.stamp]
	if client, ok := strings.CutSuffix(text, anonymous); ok && r.usual && client != "" && strings.IndexByte(client, ' ') < 0 {
		return prefix{vhost: "-", port: "-", client: client, ident: "-", user: "-"}
	}
	return parsePrefix(text)
}

// parsePrefix reads "[vhost] client ident user". The client may be a list and
// the user may hold spaces, so the ident, which is all but always "-", parts them.
func parsePrefix(text string) prefix {
	p := prefix{"-", "-", "-", "-", "-"}
	text = strings.Trim(text, " ")
	head, user, found := strings.Cut(text, " - ")
	if found {
		p.user = user
	} else if head, user, found = cutLastWord(text); found {
		p.user = user
		if rest, ident, found := cutLastWord(head); found && !strings.HasSuffix(rest, ",") {
			head, p.ident = rest, ident
		}
	}
	if p.user = strings.TrimLeft(p.user, " "); p.user == `""` {
		p.user = "" // as Apache writes an empty name
	}

	// A line that came through syslog starts with a header that ends in "tag: ".
	if tag := strings.Index(head, ": "); tag > 0 && strings.Contains(head[:tag], " ") && head[tag-1] != ':' {
		head = head[tag+len(": "):]
	}
	head = strings.Trim(head, " ")
	if first, rest, found := strings.Cut(head, " "); found && first[0] != '"' && !strings.Contains(first, ",") {
		p.vhost, head = first, strings.TrimLeft(rest, " ")
	} else if strings.ContainsAny(p.ident, ".:") {
		p.vhost, p.ident = p.ident, "-" // where lighttpd puts it
	}
	if name, port, found := cutPort(p.vhost); found {
		p.vhost, p.port = name, port
	}
	if head != "" {
		p.client = head
	}
	return p
}

func cutLastWord(s string) (before, word string, found bool) {
	i := strings.LastIndexByte(s, ' ')
	if i < 0 {
		return s, "", false
	}
	return s[:i], s[i+1:], true
}

// cutPort parts name:80 and [::1]:80, but not a bare IPv6 address.
func cutPort(s string) (name, port string, found bool) {
	i := strings.LastIndexByte(s, ':')
	if i <= 0 || s[i-1] != ']' && strings.IndexByte(s, ':') != i {
		return s, "", false
	}
	if _, ok := lines.Number(s[i+1:]); !ok {
		return s, "", false
	}
	return s[:i], s[i+1:], true
}

func (d *decoder) decodeNames() {
	for i := range d.records {
		r := &d.records[i]
		p := d.prefixOf(r)
		setField(d.client, i, p.client)
		setField(d.username, i, p.user)
		setField(d.vhost, i, p.vhost)
		if !r.recognized() {
			d.rows.Unreadable(i)
		}
	}
}

func (d *decoder) decodeAddresses() {
	text, out := d.text, d.clientIP.Addrs
	for i := range d.records {
		r := &d.records[i]
		if r.usual {
			ip, end := cutIPv4(text, r.start)
			if end > r.start && text[end:end+3] == " - " && end+3 <= r.stamp-2 && text[r.stamp-2] != ' ' {
				out[i] = batch.Addr4(ip)
				continue
			}
		}
		var ok bool
		if out[i], ok = firstAddress(d.prefixOf(r).client); !ok {
			d.clientIP.SetNull(i)
			if !r.recognized() {
				d.rows.Unreadable(i)
			}
		}
	}
}

// cutIPv4 reads a dotted address and returns where it ends, or 0. It takes no
// branch on the length of an octet, and reads up to 24 bytes.
func cutIPv4(text string, at uint32) (ip, end uint32) {
	s := text[at : at+24]
	// A bit for each byte that is no digit, and four more in case there are too few.
	ends := packBytes(nonDigits(load64(s, 0))) | packBytes(nonDigits(load64(s, 8)))<<8 | 0xf<<16
	var end0, end1, end2 uint32
	end0, ends = uint32(bits.TrailingZeros32(ends))&15, ends&(ends-1)
	end1, ends = uint32(bits.TrailingZeros32(ends))&15, ends&(ends-1)
	end2, ends = uint32(bits.TrailingZeros32(ends))&15, ends&(ends-1)
	end = uint32(bits.TrailingZeros32(ends)) & 15
	a, b := octet(load64(s, 0), end0), octet(load64(s, end0+1), end1-end0-1)
	c, d := octet(load64(s, end1+1), end2-end1-1), octet(load64(s, end2+1), end-end2-1)
	if a|b|c|d > 255 || s[end0] != '.' || s[end1] != '.' || s[end2] != '.' {
		return 0, 0
	}
	return a<<24 | b<<16 | c<<8 | d, at + end
}

// octet is the value of the first n digits of w. It is over 255 unless n is 1 to 3.
func octet(w uint64, n uint32) uint32 {
	if n-1 > 2 {
		return 256
	}
	digits := uint32(w) << ((24 - 8*n) & 31)
	return digits&0x0f*100 + digits>>8&0x0f*10 + digits>>16&0x0f
}

// nonDigits sets the top bit of each byte that is not a digit.
func nonDigits(w uint64) uint64 {
	w ^= 0x3030303030303030
	return (w&0x7f7f7f7f7f7f7f7f + 0x7676767676767676 | w) & 0x8080808080808080
}

// packBytes gathers the top bits of eight bytes.
func packBytes(w uint64) uint32 { return uint32(w * 0x0002040810204081 >> 56) }

// firstAddress finds the first address of a client or a list of them. In a
// forwarded-for list, that is the one furthest from the server.
func firstAddress(list string) (batch.Addr, bool) {
	for list != "" {
		end := 0
		for end < len(list) && list[end] != ',' && list[end] != ' ' && list[end] != '"' {
			end++
		}
		word, _, _ := cutPort(list[:end])
		word = strings.TrimSuffix(strings.TrimPrefix(word, "["), "]")
		if addr, ok := batch.ParseAddr(word[:indexOrEnd(word, '%')]); ok {
			return addr, true
		}
		list = list[min(end+1, len(list)):]
	}
	return batch.Addr{}, false
}
