// Package version names the release that is running.
package version

import "runtime/debug"

// String is the module's version, or "devel" for a build that has none.
func String() string {
	const module = "github.com/pierql/pier"
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
}
