package client

import (
	"strings"

	"github.com/pierql/pier/internal/wire"
)

// Report says which hosts an answer covers.
type Report struct {
	// Complete is true if every expected host gave all its rows, each once.
	Complete bool `json:"complete"`
	// Reason says why the query stopped before its end, if it did.
	Reason string `json:"reason,omitempty"`
	// Expected counts the hosts that pass the query's filters on host and labels.
	Expected int       `json:"expected"`
	Answered int       `json:"answered"`
	Missing  []Missing `json:"missing"`
	// PeersRun counts the peers that ran an opgraph.
	PeersRun  int   `json:"peers_run"`
	BytesRead int64 `json:"bytes_read"`
	// BytesSent counts the rows and answers that went between peers.
	BytesSent int64 `json:"bytes_sent"`
	// UnreadableRecords counts the records that were cut, or in which a wanted
	// field could not be read and is NULL.
	UnreadableRecords int64 `json:"unreadable_records"`
	// Recoveries counts the times that the query started again after a loss.
	Recoveries int `json:"recoveries"`
	// Skipped names the first few of SkippedFiles: matches that hold no records.
	Skipped      []Skipped `json:"skipped"`
	SkippedFiles int64     `json:"skipped_files"`
}

// Missing is a host whose rows are not all in an answer.
type Missing struct {
	Host string `json:"host"`
	// State is unreachable, partial, timed_out, denied or failed.
	State  string `json:"state"`
	Reason string `json:"reason"`
}

// Skipped is a file that matched a glob but holds no records, such as a FIFO.
type Skipped struct {
	Host   string `json:"host"`
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

func reportOf(end *wire.End) *Report {
	c := end.Coverage
	if c == nil {
		return nil
	}
	report := &Report{
		Complete: c.Complete, Reason: end.Reason, Expected: int(c.Expected), Answered: int(c.Answered),
		PeersRun: int(c.PeersRun), Recoveries: int(c.Recoveries), Missing: []Missing{}, Skipped: []Skipped{},
		BytesRead: c.Work.GetBytesRead(), BytesSent: c.Work.GetBytesSent(),
		UnreadableRecords: c.Work.GetUnreadableRecords(), SkippedFiles: c.Work.GetSkippedCount(),
	}
	for _, m := range c.Missing {
		report.Missing = append(report.Missing, Missing{m.Host, strings.ToLower(m.State.String()), m.Reason})
	}
	for _, s := range c.Work.GetSkipped() {
		report.Skipped = append(report.Skipped, Skipped{s.Host, s.Path, s.Reason})
	}
	return report
}
