package access

import "github.com/pierql/pier/opgraph/batch"

// The columns that every file table has, and that an Output fills in.
const (
	HostColumn = "host"
	FileColumn = "_file"
)

// Output is one worker's batch of the requested columns.
type Output struct {
	*batch.Batch

	scan       *Scan
	worker     int
	host, file *batch.Vector
}

// Output returns a worker's Output, the same one each time.
func (s *Scan) Output(worker int) *Output {
	if s.outputs[worker] == nil {
		o := &Output{Batch: batch.New(s.req.Columns), scan: s, worker: worker}
		o.host, o.file = o.Column(HostColumn), o.Column(FileColumn)
		s.outputs[worker] = o
	}
	return s.outputs[worker]
}

// Column is the vector of that name, or nil if the column was not asked for.
func (o *Output) Column(name string) *batch.Vector {
	if i := o.scan.req.Columns.Index(name); i >= 0 {
		return o.Cols[i]
	}
	return nil
}

// Emit sets host and _file for the batch's Rows, which came from f, and emits
// it unless it is empty. An error ends the scan.
func (o *Output) Emit(f *File) error {
	if err := o.scan.Err(); err != nil || o.Rows == 0 {
		return err
	}
	o.scan.emitted.Store(true)
	o.fill(o.host, o.scan.req.Host.Name)
	o.fill(o.file, f.Path)
	if err := o.scan.req.Emit(o.worker, o.Batch); err != nil {
		return o.scan.Stop(err)
	}
	return nil
}

func (o *Output) fill(v *batch.Vector, text string) {
	if v == nil {
		return
	}
	v.Reset(o.Rows)
	for i := range v.Strs {
		v.Strs[i] = text
	}
}
