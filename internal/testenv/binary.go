package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// WithBinary builds the pier command, stores its path in *binary, and runs the
// tests. Call it from TestMain.
func WithBinary(m *testing.M, binary *string) {
	dir, err := os.MkdirTemp("", "pier-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	*binary = filepath.Join(dir, "pier")
	build := exec.Command("go", "build", "-o", *binary, "./cmd/pier")
	build.Dir, build.Env = Root(), append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("building pier: %v\n%s", err, out))
	}
	m.Run()
}
