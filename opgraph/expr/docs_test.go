package expr_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pierql/pier/internal/testenv"
	"github.com/pierql/pier/opgraph/expr"
)

func TestEveryFunctionIsDocumented(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "functions.md"))
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range expr.FunctionNames() {
		if !regexp.MustCompile("(?i)`" + strings.Replace(name, "jsonb_", "json_", 1) + "[`(\\[]").Match(page) {
			t.Errorf("%s is not in the manual", name)
		}
	}
}
