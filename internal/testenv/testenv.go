// Package testenv finds what tests need from outside the project. A test skips
// when the thing is absent, unless PIER_TEST_REQUIRE_ALL is set, as in CI.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Root is the top of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Shared is the path of a file or folder in ../shared, beside the repository.
func Shared(t testing.TB, path ...string) string {
	t.Helper()
	full := filepath.Join(Root(), "..", "shared", filepath.Join(path...))
	if _, err := os.Stat(full); err != nil {
		absent(t, "needs the shared test files: "+err.Error())
	}
	return full
}

// Program is the path of an outside program.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		absent(t, "needs "+name+" on the PATH")
	}
	return path
}

// Postgres is the URL of a PostgreSQL server that tests may compare with.
func Postgres(t testing.TB) string {
	t.Helper()
	url := os.Getenv("PIER_TEST_POSTGRES")
	if url == "" {
		absent(t, "needs PIER_TEST_POSTGRES, the URL of a PostgreSQL server")
	}
	return url
}

func absent(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("PIER_TEST_REQUIRE_ALL") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}
