// Package json reads JSON objects as the rows of the table json: one to a line,
// spread over lines, or in one array. Each top-level key is a column.
//
// Every record is checked in full, whichever keys are wanted, so a malformed one
// is a row of NULLs in every query.
package json

import (
	"slices"
	"strings"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/access/table"
	"github.com/pierql/pier/opgraph/batch"
)

// Source is the table json.
var Source access.Source = &table.Source{Name: "json", Options: []string{"all_text"}, Open: open}

type format struct {
	allText bool
	workers []worker
}

func open(req *access.Request, o *table.Options) table.Format {
	return &format{allText: o.Bool("all_text", false), workers: make([]worker, req.Workers.Cores())}
}

// Scan implements table.Format.
func (j *format) Scan(f *table.File) error {
	columns, err := wantedKeys(f)
	if err != nil {
		return err
	}
	return j.each(f, func(id int, w *worker) error {
		out, most := f.Scan.Output(id), f.Request.BatchRows
		keys := keyOrder[int]{find: func(name string, _ int) (int, error) { return columns[name], nil }}
		w.positions = slices.Grow(w.positions[:0], len(f.Wanted))[:len(f.Wanted)]
		for more := true; more; {
			out.Reset(0)
			rows, unreadable := 0, 0
			for rows < most {
				if more = w.next(); !more {
					break
				}
				if rows == out.Rows {
					out.Resize(min(max(4*rows, 64), most))
				}
				if w.malformed {
					unreadable++
				}
				if err := w.store(f, out.Batch, rows, &keys); err != nil {
					return err
				}
				rows++
			}
			f.Scan.Unreadable(unreadable)
			out.Resize(rows)
			if err := out.Emit(f.File); err != nil {
				return err
			}
		}
		return nil
	})
}

// wantedKeys gives each wanted key its place in Wanted, counted from 1.
func wantedKeys(f *table.File) (map[string]int, error) {
	keys := make(map[string]int, len(f.Wanted))
	renamed := false
	for i, w := range f.Wanted {
		keys[w.Name] = i + 1
		stem := strings.TrimRight(w.Name, "0123456789_")
		renamed = renamed || stem != w.Name && (stem == access.HostColumn || stem == access.FileColumn || stem == "column")
	}
	if !renamed {
		return keys, nil
	}
	// Which key has such a name depends on the other keys of the file.
	profile, err := f.Profile()
	if profile == nil {
		return nil, err
	}
	clear(keys)
	for i, position := range f.Positions(profile.Names()) {
		if position >= 0 {
			keys[profile.Columns[position].Name] = i + 1
		}
	}
	return keys, nil
}

// store sets a row from the current record. Of a repeated key, the last counts.
func (w *worker) store(f *table.File, b *batch.Batch, row int, keys *keyOrder[int]) error {
	if len(f.Wanted) == 0 {
		return nil
	}
	if !w.sameKeys {
		clear(w.positions)
		for position, m := range w.members {
			if wanted, _ := keys.lookUp(w.text(m.key), position); wanted > 0 {
				w.positions[wanted-1] = position + 1
			}
		}
	}
	for i, position := range w.positions {
		wanted := &f.Wanted[i]
		v := b.Cols[wanted.At]
		if position == 0 || w.data[w.members[position-1].value.Lo] == 'n' {
			v.SetNull(row)
			continue
		}
		at := w.members[position-1].value
		if (v.Type.Kind == batch.Text || !table.StorePlain(v, row, w.data, bare(w.data, at, v.Type.Kind))) && !w.storeValue(v, row, w.text(at)) {
			return table.Misfit(w.lineOf(int(at.Lo)), wanted.Column, w.text(at))
		}
	}
	return nil
}

func (w *worker) storeValue(v *batch.Vector, row int, value string) bool {
	kind := v.Type.Kind
	switch {
	case kind == batch.JSON, kind == batch.Text && value[0] != '"':
		if value[0] == '{' || value[0] == '[' {
			value = w.compact(v, value)
		}
		v.Strs[row] = value
		return kind == batch.Text || value != "NaN" && !strings.HasSuffix(value, "Infinity")
	case value[0] != '"':
		return table.Store(v, row, value)
	case kind == batch.Bool, kind == batch.Int, kind == batch.Float, kind == batch.Decimal:
		return false
	}
	text := batch.UnquoteJSON(value, &w.scratch)
	if len(text) != len(value)-2 {
		text = v.Keep(text)
	}
	return table.Store(v, row, text)
}

// compact drops the white space from a nested value, so that how a file is laid
// out does not change it.
func (w *worker) compact(v *batch.Vector, value string) string {
	if !w.spaced {
		return value
	}
	w.scratch = w.scratch[:0]
	for i := 0; i < len(value); i++ {
		if value[i] == '"' {
			end := stringEnd(batch.Bytes(value), i)
			w.scratch, i = append(w.scratch, value[i:end]...), end-1
		} else if value[i] > ' ' {
			w.scratch = append(w.scratch, value[i])
		}
	}
	return v.KeepBytes(w.scratch)
}

// Profile implements table.Format.
func (j *format) Profile(f *table.File) (*table.Profile, error) {
	parts := make([]table.Profile, len(j.workers))
	err := j.each(f, func(id int, w *worker) error {
		part := &parts[id]
		part.Bytes += int64(len(w.data))
		keys := keyOrder[*table.Column]{find: func(name string, position int) (*table.Column, error) {
			return part.Column(name, table.Place{Part: w.offset + int64(w.start), Index: position})
		}}
		for w.next() {
			part.Rows++
			for position, m := range w.members {
				if !w.sameKeys {
					if _, err := keys.lookUp(w.text(m.key), position); err != nil {
						return w.failure(w.start, err)
					}
				}
				column := keys.recent[position].value
				if !column.SeePlain(w.data, bare(w.data, m.value, column.Kind())) {
					j.see(column, w, m.value)
				}
			}
		}
		return nil
	})
	whole := &table.Profile{}
	for i := range parts {
		if err := whole.MergeByName(&parts[i]); err != nil {
			return nil, err
		}
	}
	return whole, err
}

// bare leaves out the quotes of a string that may be a date, a time or an address.
func bare(data []byte, at span, kind batch.Kind) span {
	if (kind == batch.Date || kind == batch.Timestamp || kind == batch.Inet) && data[at.Lo] == '"' {
		return span{Lo: at.Lo + 1, Hi: at.Hi - 1}
	}
	return at
}

func (j *format) see(column *table.Column, w *worker, at span) {
	value, guess := w.text(at), table.Guess{Kind: batch.Text}
	switch first := value[0]; {
	case first == 'n':
		return
	case j.allText:
	case first == '"':
		guess = table.InferString(batch.UnquoteJSON(value, &w.scratch))
	case first == '{' || first == '[':
		guess.Kind = batch.JSON
	case first == 't' || first == 'f':
		guess.Kind = batch.Bool
	default:
		guess = table.InferNumber(value)
	}
	column.See(w.data, bare(w.data, at, guess.Kind), guess)
}

// keyOrder finds what a key stands for, within one block. Records mostly list
// their keys in one order, so it first tries the last key seen at that position.
type keyOrder[T any] struct {
	find    func(name string, position int) (T, error)
	recent  []knownKey[T]
	scratch []byte
}

type knownKey[T any] struct {
	quoted string
	value  T
}

func (k *keyOrder[T]) lookUp(quoted string, position int) (T, error) {
	if position < len(k.recent) && k.recent[position].quoted == quoted {
		return k.recent[position].value, nil
	}
	value, err := k.find(batch.UnquoteJSON(quoted, &k.scratch), position)
	if position == len(k.recent) {
		k.recent = append(k.recent, knownKey[T]{})
	}
	k.recent[position] = knownKey[T]{quoted, value}
	return value, err
}
