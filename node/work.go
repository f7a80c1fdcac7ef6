package node

import (
	"cmp"
	"slices"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/exec"
)

// workOf is the wire form of what a sink's run did.
func (n *Node) workOf(outcome exec.Outcome) *wire.Work {
	work := &wire.Work{}
	for _, op := range outcome.Ops {
		counts := map[string]int64{}
		for _, c := range op.Counts {
			counts[c.Name] = c.N
		}
		addOperator(work, &wire.OperatorWork{
			Id: uint32(op.ID), Rows: op.Rows, Bytes: op.Bytes, Spilled: op.Spilled, Nanos: int64(op.Time), Counts: counts,
		})
	}
	for _, scan := range outcome.Scans {
		work.BytesRead += scan.BytesRead
		work.UnreadableRecords += scan.Unreadable
		if scan.Absent != "" && scan.Files == 0 {
			addOperator(work, &wire.OperatorWork{Id: uint32(scan.Op.ID), HostsWithoutFiles: 1, Looked: wire.Text(scan.Absent)})
		}
		for _, p := range scan.Problems {
			if p.Kind != access.Skipped {
				continue
			}
			if work.SkippedCount++; len(work.Skipped) < limits.SkippedFiles {
				work.Skipped = append(work.Skipped, &wire.SkippedFile{
					Host: wire.Text(n.cfg.Host.Name), Path: wire.Text(p.Path), Reason: wire.Text(p.Reason),
				})
			}
		}
	}
	return work
}

// addWork adds part, which may be nil, to total.
func addWork(total, part *wire.Work) {
	if part == nil {
		return
	}
	total.BytesRead += part.BytesRead
	total.BytesSent += part.BytesSent
	total.UnreadableRecords += part.UnreadableRecords
	total.SkippedCount += part.SkippedCount
	total.Skipped = append(total.Skipped, part.Skipped[:min(len(part.Skipped), limits.SkippedFiles-len(total.Skipped))]...)
	for _, op := range part.Operators {
		addOperator(total, op)
	}
	for _, lost := range part.Lost {
		addLoss(total, lost)
	}
}

// addLoss keeps total's losses in order, each once, since several readers may
// miss one partition.
func addLoss(total *wire.Work, lost *wire.LostRows) {
	i, found := slices.BinarySearchFunc(total.Lost, lost, func(a, b *wire.LostRows) int {
		return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Partition, b.Partition))
	})
	if found {
		total.Lost[i].Rows = max(total.Lost[i].Rows, lost.Rows)
	} else if lost.Partition < batch.Partitions && len(total.Lost) < limits.LostPartitions {
		total.Lost = slices.Insert(total.Lost, i, lost)
	}
}

// addOperator keeps total's operators in order of id.
func addOperator(total *wire.Work, op *wire.OperatorWork) {
	if op.Id > limits.Operators {
		return
	}
	i, found := slices.BinarySearchFunc(total.Operators, op.Id, func(o *wire.OperatorWork, id uint32) int {
		return cmp.Compare(o.Id, id)
	})
	if !found {
		total.Operators = slices.Insert(total.Operators, i, &wire.OperatorWork{Id: op.Id, Counts: map[string]int64{}})
	}
	sum := total.Operators[i]
	sum.Rows += op.Rows
	sum.Bytes += op.Bytes
	sum.Spilled += op.Spilled
	sum.Nanos += op.Nanos
	sum.HostsWithoutFiles += op.HostsWithoutFiles
	for name, n := range op.Counts {
		if name == exec.RoundsCount {
			sum.Counts[name] = max(sum.Counts[name], n)
		} else {
			sum.Counts[name] += n
		}
	}
	sum.Looked = cmp.Or(sum.Looked, op.Looked)
}
