package scalar

import (
	"errors"
	"strings"
)

func addTimeOperators(registry)    {}
func addLike(registry)             {}
func addNetworkOperators(registry) {}
func addJSONOperators(registry)    {}
func addArrayOperators(registry)   {}
func addText(registry)             {}
func addRegex(registry)            {}
func addTime(registry)             {}
func addNetwork(registry)          {}
func addURL(registry)              {}
func addJSON(registry)             {}
func addArrays(registry)           {}
func addEncodings(registry)        {}

var errTimestampRange, errDateRange = errors.New("timestamp out of range"), errors.New("date out of range")

func compareJSON(a, b string) int           { return strings.Compare(a, b) }
func jsonTypeOf(string) string              { return "" }
func left(s string, _ int64) string         { return s }
func isInfinite(int64) bool                 { return false }
func floorTo(a, _ int64) int64              { return a }
func dateToTimestamp(d int64) (int64, bool) { return d * 86400e9, true }
func timestampToDate(t int64) (int64, bool) { return t / 86400e9, true }

// Literal is a substring.
type Literal struct {
	Text string
	Fold bool
}
