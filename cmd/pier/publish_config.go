package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/daemon"
	"github.com/pierql/pier/opgraph/expr"
)

var standingFields = []string{"table", "key", "lifetime", "index", "replicated", "file", "query"}

// readStanding reads the publish list of a configuration file.
func readStanding(file string, list *yaml.Node) ([]daemon.Standing, error) {
	place := func(node *yaml.Node) string { return fmt.Sprintf("%s, line %d: publish", file, node.Line) }
	if list.Kind != yaml.SequenceNode && list.ShortTag() != "!!null" {
		return nil, fmt.Errorf(`%s: it must be a list, whose entries start like "- table: owners"`, place(list))
	}
	var all []daemon.Standing
	for _, entry := range list.Content {
		s := daemon.Standing{Place: place(entry)}
		var fields map[string]yaml.Node
		if err := entry.Decode(&fields); err != nil {
			return nil, fmt.Errorf("%s: an entry must have the fields %s: %w", s.Place, strings.Join(standingFields, ", "), err)
		}
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			value := fields[name]
			if err := setStanding(&s, name, &value); err != nil {
				return nil, fmt.Errorf("%s: %w", place(&value), err)
			}
		}
		err := checkPublication(s.Table, s.Options)
		switch {
		case s.Table == "":
			err = errors.New("an entry needs a table")
		case (s.File == "") == (s.Query == ""):
			err = errors.New("an entry needs either a file or a query")
		case slices.ContainsFunc(all, func(t daemon.Standing) bool { return client.FoldName(t.Table) == client.FoldName(s.Table) }):
			err = fmt.Errorf("table %q is listed twice, and a host has one publication in a table; unite them in a query", s.Table)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.Place, err)
		}
		all = append(all, s)
	}
	return all, nil
}

func setStanding(s *daemon.Standing, name string, value *yaml.Node) (err error) {
	var lifetime string
	var into any
	must := "one value"
	switch name {
	case "table":
		into = &s.Table
	case "key":
		into = &s.Options.Key
	case "file":
		into = &s.File
	case "query":
		into = &s.Query
	case "lifetime":
		into = &lifetime
	case "replicated":
		into, must = &s.Options.Replicated, "true or false"
	case "index":
		if into, must = &s.Options.Indexes, "a column or a list of columns"; value.ShortTag() == "!!str" {
			s.Options.Indexes = make([]string, 1)
			into = &s.Options.Indexes[0]
		}
	default:
		return fmt.Errorf("there is no field %q%s", name, expr.Suggest(name, standingFields))
	}
	if value.Decode(into) != nil {
		return fmt.Errorf("%s must be %s", name, must)
	}
	if name == "lifetime" {
		s.Options.Lifetime, err = client.ParseLifetime(lifetime)
	}
	return err
}
