package client

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql"
)

// Options are a query's settings. The zero value gives the defaults.
type Options struct {
	// Timeout overrides the timeout in a UFL text.
	Timeout time.Duration
	// With holds the client's own tables, by name.
	With map[string]Table
	// Set holds settings by name:
	//
	//	memory      the query's budget on each peer, such as 256MB
	//	batch_rows  the rows in a batch
	//	join        symmetric, fetch, semi, bloom, hierarchical or broadcast, to force
	//	            that strategy where it applies
	Set map[string]string
}

type settings struct {
	memory    int64
	batchRows int
	join      string
}

var settingNames = []string{"batch_rows", "join", "memory"}

func (o Options) settings() (s settings, err error) {
	if o.Timeout < 0 || o.Timeout > limits.MaxTimeout {
		return s, badQuery("the timeout must be between 0 and %s", limits.MaxTimeout)
	}
	for _, name := range slices.Sorted(maps.Keys(o.Set)) {
		switch value := o.Set[name]; name {
		case "memory":
			if s.memory, err = ParseSize(value); err != nil {
				return s, badQuery("setting memory: %v", err)
			}
		case "batch_rows":
			if s.batchRows, err = strconv.Atoi(value); err != nil || s.batchRows < 1 || s.batchRows > limits.MaxBatchRows {
				return s, badQuery("setting batch_rows: %q is not a whole number from 1 to %d", value, limits.MaxBatchRows)
			}
		case "join":
			if s.join = value; !slices.Contains(sql.JoinStrategies(), value) {
				return s, badQuery("setting join: %q is not one of %s", value, strings.Join(sql.JoinStrategies(), ", "))
			}
		default:
			return s, badQuery("there is no setting %q (the settings are %s)%s",
				name, strings.Join(settingNames, ", "), expr.Suggest(name, settingNames))
		}
	}
	return s, nil
}

// ParseSize reads a number of bytes, such as 256MB or 1GiB.
func ParseSize(text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size == 0 || size > 1<<50 {
		return 0, fmt.Errorf("%q is not a size such as 256MB", text)
	}
	return int64(size), nil
}
