package table

import (
	"cmp"
	"fmt"

	"github.com/pierql/pier/opgraph/batch"
)

// Options reads a table's options, and remembers the first that is wrong.
type Options struct {
	table  string
	values map[string]batch.Value
	err    error
}

// Has reports whether an option was given.
func (o *Options) Has(name string) bool {
	_, given := o.values[name]
	return given
}

// Refuse notes that an option's value is not one of those that it must be.
func (o *Options) Refuse(name, must string) {
	o.err = cmp.Or(o.err, fmt.Errorf("%s: the option %s must be %s, not %s", o.table, name, must, Excerpt(o.values[name].String())))
}

func (o *Options) get(name string, otherwise batch.Value, must string) batch.Value {
	value, given := o.values[name]
	if !given {
		return otherwise
	}
	parsed, ok := batch.TryParse(otherwise.Type, value.String())
	if value.Null || !ok {
		o.Refuse(name, must)
		return otherwise
	}
	return parsed
}

// Bool is a boolean option.
func (o *Options) Bool(name string, otherwise bool) bool {
	return o.get(name, batch.BoolValue(otherwise), "true or false").Int != 0
}

// Int is an integer option.
func (o *Options) Int(name string, otherwise int64) int64 {
	return o.get(name, batch.IntValue(otherwise), "a whole number").Int
}

// Text is a text option.
func (o *Options) Text(name, otherwise string) string {
	return o.get(name, batch.TextValue(otherwise), "text").Str
}
