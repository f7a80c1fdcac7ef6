package main

import (
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/pierql/pier/internal/daemon"
	"github.com/pierql/pier/opgraph/expr"
)

// applyConfig sets, from a YAML file, the flags that the command line left alone.
// A list repeats a flag, and a mapping repeats it with K=V. It returns the standing
// publications, which no flag gives.
func applyConfig(flags *pflag.FlagSet, file string) (standing []daemon.Standing, err error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var settings map[string]yaml.Node
	if err := yaml.Unmarshal(text, &settings); err != nil {
		return nil, fmt.Errorf("%s must hold YAML lines such as \"listen: :7470\": %w", file, err)
	}
	names := []string{"publish"}
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Name != "config" && f.Name != "help" {
			names = append(names, f.Name)
		}
	})
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		node := settings[name]
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("%s, line %d: there is no setting %q%s", file, node.Line, name, expr.Suggest(name, names))
		}
		if name == "publish" {
			if standing, err = readStanding(file, &node); err != nil {
				return nil, err
			}
			continue
		}
		if flags.Changed(name) {
			continue
		}
		if err := setFlag(flags.Lookup(name), &node); err != nil {
			return nil, fmt.Errorf("%s, line %d: %s: %w", file, node.Line, name, err)
		}
	}
	return standing, nil
}

func setFlag(flag *pflag.Flag, node *yaml.Node) error {
	list, repeats := flag.Value.(pflag.SliceValue)
	switch {
	case node.Kind == yaml.ScalarNode:
		return flag.Value.Set(node.Value)
	case !repeats:
		return fmt.Errorf("it takes one value")
	case node.Kind == yaml.MappingNode:
		var mapping map[string]string
		if err := node.Decode(&mapping); err != nil {
			return err
		}
		values := []string{}
		for key, value := range mapping {
			values = append(values, key+"="+value)
		}
		return list.Replace(values)
	default:
		values := []string{}
		if err := node.Decode(&values); err != nil {
			return err
		}
		return list.Replace(values)
	}
}
