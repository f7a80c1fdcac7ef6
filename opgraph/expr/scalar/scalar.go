// Package scalar holds the scalar functions, operators and casts: their
// signatures, the choice among overloads, and the loops that compute them.
//
// It knows types and vectors, not expressions. A kernel sees only rows that are
// to be computed, so whatever guards a row has already removed it. A kernel
// allocates nothing for each row, except where Go's regexp does.
package scalar

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/pierql/pier/opgraph/batch"
)

// Site is one use of a function.
type Site struct {
	Params []batch.Type
	// Consts holds each argument that is a constant and not NULL, and nil for the rest.
	Consts []*batch.Value
	// Intermediate says that the result goes only to a function that reads JSON,
	// so it need not be normalized.
	Intermediate bool
}

// Kernel computes a function at one site, for one goroutine. It has Map or Pick.
type Kernel struct {
	// Map fills the rows of c.Out that are not yet NULL.
	Map func(c *Call) error
	// Pick copies to dst, which is long enough, those of rows where a predicate holds.
	Pick func(c *Call, rows, dst []int32) ([]int32, error)
	// SeesNulls says that a NULL argument does not simply give NULL.
	SeesNulls bool
	// Total says that no arguments make it fail, short of the limits on size.
	Total bool
}

// maker makes a kernel, or refuses a site's constants.
type maker func(*Site) (Kernel, error)

func (m maker) with(change func(*Kernel)) maker {
	return func(s *Site) (Kernel, error) {
		k, err := m(s)
		change(&k)
		return k, err
	}
}

func (m maker) total() maker       { return m.with(func(k *Kernel) { k.Total = true }) }
func (m maker) seeingNulls() maker { return m.with(func(k *Kernel) { k.SeesNulls = true }) }

// overload is one signature of a function.
type overload struct {
	params   []batch.Type
	required int
	variadic bool // the last parameter repeats
	result   batch.Type
	make     maker
}

// Kinds that appear only in signatures.
const (
	sameKind batch.Kind = 100 + iota // "T": one type wherever it appears
	freeKind                         // "any": each argument keeps its type
)

type registry map[string][]*overload

// groups are built one by one as names are looked up, the commonest first, since
// most queries need only the first.
var groups = [...]func() registry{
	lazily(addComparisons, addArithmetic, addTimeOperators, addLike, addNetworkOperators, addJSONOperators, addArrayOperators),
	lazily(addText, addRegex, addTime),
	lazily(addMath, addNetwork, addURL, addJSON, addArrays, addEncodings, addHashes),
}

func lazily(adders ...func(registry)) func() registry {
	return sync.OnceValue(func() registry {
		r := registry{}
		for _, add := range adders {
			add(r)
		}
		return r
	})
}

// overloads finds a name. All its overloads are in one group.
func overloads(name string) []*overload {
	for _, group := range groups {
		if found := group()[name]; found != nil {
			return found
		}
	}
	return nil
}

// Names lists the functions that are called by name.
func Names() []string {
	var names []string
	for _, group := range groups {
		names = slices.AppendSeq(names, maps.Keys(group()))
	}
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return IsOperator(name) || strings.Contains(name, " ") })
}

// Exists reports whether there is a function or operator of that name.
func Exists(name string) bool { return overloads(name) != nil }

// IsOperator reports whether name is a symbol rather than a word.
func IsOperator(name string) bool {
	return name != "" && strings.IndexByte("+-*/<>=~!@#%^&|?[", name[0]) >= 0
}

// add registers a signature such as "lpad(text, int, text?) text". Commas part
// aliases, ? marks an optional parameter and ... one that repeats. Among overloads
// that fit equally well, the first added wins.
func (r registry) add(signature string, m maker) {
	names, rest, _ := strings.Cut(signature, "(")
	params, result, _ := strings.Cut(rest, ") ")
	o := &overload{result: signatureType(result), make: m}
	for param := range strings.SplitSeq(params, ", ") {
		if param == "" {
			break
		}
		param, o.variadic = strings.CutSuffix(param, "...")
		param, optional := strings.CutSuffix(param, "?")
		o.params = append(o.params, signatureType(param))
		if !optional {
			o.required++
		}
	}
	for name := range strings.SplitSeq(names, ", ") {
		r[name] = append(r[name], o)
	}
}

func signatureType(name string) batch.Type {
	if elem, ok := strings.CutSuffix(name, "[]"); ok {
		return batch.ArrayOf(signatureType(elem))
	}
	switch name {
	case "T":
		return batch.Type{Kind: sameKind}
	case "any":
		return batch.Type{Kind: freeKind}
	}
	t, ok := TypeByName(name)
	if !ok {
		panic("scalar: unknown type in a signature: " + name)
	}
	return t
}

// TypeByName finds a type by any of its names in PostgreSQL, in lower case.
func TypeByName(name string) (batch.Type, bool) {
	switch name {
	case "text", "varchar", "character varying", "char varying", "char", "character", "bpchar", "name", "string":
		return batch.TextType, true
	case "int", "integer", "bigint", "smallint", "int2", "int4", "int8":
		return batch.IntType, true
	case "bool", "boolean":
		return batch.BoolType, true
	case "float", "real", "double", "double precision", "float4", "float8":
		return batch.FloatType, true
	case "numeric", "decimal", "dec":
		return batch.DecimalType, true
	case "timestamp", "timestamptz", "timestamp with time zone", "timestamp without time zone":
		return batch.TimestampType, true
	case "date":
		return batch.DateType, true
	case "interval":
		return batch.IntervalType, true
	case "inet", "cidr":
		return batch.InetType, true
	case "json", "jsonb":
		return batch.JSONType, true
	}
	return batch.Type{}, false
}
