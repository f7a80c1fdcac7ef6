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
	// Lost lists the published tables of which no live peer holds some rows.
	Lost []Lost `json:"lost"`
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

// Lost is the rows of a published table that an answer lacks.
type Lost struct {
	Table      string `json:"table"`
	Partitions []int  `json:"partitions"`
	// Rows counts the rows of the segments that were wanted and could not be had.
	Rows int64 `json:"rows"`
}

// NewReport is the report of a query that ran nowhere.
func NewReport() *Report { return &Report{Missing: []Missing{}, Lost: []Lost{}, Skipped: []Skipped{}} }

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
	r, work := NewReport(), c.Work
	r.Complete, r.Reason, r.Expected, r.Answered = c.Complete, end.Reason, int(c.Expected), int(c.Answered)
	r.PeersRun, r.Recoveries = int(c.PeersRun), int(c.Recoveries)
	r.BytesRead, r.BytesSent = work.GetBytesRead(), work.GetBytesSent()
	r.UnreadableRecords, r.SkippedFiles = work.GetUnreadableRecords(), work.GetSkippedCount()
	for _, lost := range work.GetLost() {
		if len(r.Lost) == 0 || r.Lost[len(r.Lost)-1].Table != lost.Table {
			r.Lost = append(r.Lost, Lost{Table: lost.Table})
		}
		table := &r.Lost[len(r.Lost)-1]
		table.Partitions, table.Rows = append(table.Partitions, int(lost.Partition)), table.Rows+lost.Rows
	}
	for _, m := range c.Missing {
		r.Missing = append(r.Missing, Missing{m.Host, strings.ToLower(m.State.String()), m.Reason})
	}
	for _, s := range c.Work.GetSkipped() {
		r.Skipped = append(r.Skipped, Skipped{s.Host, s.Path, s.Reason})
	}
	return r
}
