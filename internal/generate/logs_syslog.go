package generate

import (
	"cmp"
	"io"
	"strconv"
	"time"
)

var (
	// In an event, %n is a number, %a an address, %u a user and %s a service.
	// The commonest come first.
	events = []string{
		"systemd[1]: Started session-%n.scope - Session %n of User %u.",
		"sshd[%n]: Failed password for %u from %a port %n ssh2",
		"CRON[%n]: (root) CMD (command -v debian-sa1 > /dev/null && debian-sa1 1 1)",
		"kernel: [UFW BLOCK] IN=eth0 OUT= SRC=%a DST=10.0.0.5 LEN=60 TTL=52 ID=%n PROTO=TCP SPT=%n DPT=23 SYN",
		"sshd[%n]: Accepted publickey for %u from %a port %n ssh2",
		"systemd[1]: %s.service: Deactivated successfully.",
		"sshd[%n]: pam_unix(sshd:session): session opened for user %u by (uid=0)",
		"postfix/smtpd[%n]: connect from unknown[%a]",
		"sudo: %u : TTY=pts/0 ; PWD=/srv ; USER=root ; COMMAND=/usr/bin/systemctl restart %s",
		"systemd[1]: %s.service: Main process exited, code=exited, status=1/FAILURE",
		"kernel: Out of memory: Killed process %n (%s) total-vm:%n00kB, anon-rss:%n0kB",
	}
	users    = []string{"root", "deploy", "admin", "ubuntu", "postgres", "git", "backup"}
	services = []string{"nginx", "postgres", "java", "redis-server", "node", "logrotate"}
)

// Syslog writes a system log as rsyslog does by default, with ISO 8601 times.
func Syslog(to io.Writer, o Options) error {
	w := newLogWriter(o)
	host := cmp.Or(o.Host, "localhost")
	fill := func(dst []byte, code byte) []byte {
		switch code {
		case 'n':
			return strconv.AppendInt(dst, int64(1024+w.IntN(64_000)), 10)
		case 'a':
			return appendClient(dst, w.skewed(o.Records/50+4))
		case 'u':
			return append(dst, w.oneOf(users)...)
		}
		return append(dst, w.oneOf(services)...)
	}
	return w.writeLog(to, func(dst []byte, at time.Time) []byte {
		dst = at.AppendFormat(dst, "2006-01-02T15:04:05.000000-07:00 ")
		return appendTemplate(append(append(dst, host...), ' '), w.oneOf(events), fill)
	})
}
