package scalar

import "strings"

// setting gives, for a row, the compiled form of an argument such as a pattern.
type setting[P any] func(c *Call, row int) (P, error)

// prepared compiles text argument k, and the optional argument at option, once if
// they are constants and otherwise as their values come. So a bad constant is
// refused before the query runs.
func prepared[P any](k, option int, absent string, compile func(text, option string) (P, error), use func(setting[P]) maker) maker {
	return func(s *Site) (Kernel, error) {
		if s.Consts[k] == nil || option < len(s.Consts) && s.Consts[option] == nil {
			kernel, err := use(compileAsNeeded(k, option, absent, compile))(s)
			kernel.Total = false
			return kernel, err
		}
		optionText := absent
		if option < len(s.Consts) {
			optionText = s.Consts[option].Str
		}
		p, err := compile(s.Consts[k].Str, optionText)
		if err != nil {
			return Kernel{}, err
		}
		return use(func(*Call, int) (P, error) { return p, nil })(s)
	}
}

func compileAsNeeded[P any](k, option int, absent string, compile func(text, option string) (P, error)) setting[P] {
	const budget, overhead = 256 << 10, 256
	known, size := map[[2]string]P{}, 0
	return func(c *Call, row int) (P, error) {
		key := [2]string{c.text(k, row), c.textOr(option, row, absent)}
		if p, ok := known[key]; ok {
			return p, nil
		}
		key = [2]string{strings.Clone(key[0]), strings.Clone(key[1])}
		p, err := compile(key[0], key[1])
		if err != nil {
			return p, err
		}
		if size += len(key[0]) + len(key[1]) + overhead; size > budget {
			clear(known)
			size = 0
		}
		known[key] = p
		return p, nil
	}
}

// noOption is the place of an optional argument that a function does not have.
const noOption = 1 << 30

// configured is prepared for a function of one row with one such argument.
func configured[P, R any](k int, compile func(string) (P, error), f func(c *Call, row int, p P) (R, error)) maker {
	return prepared(k, noOption, "", func(text, _ string) (P, error) { return compile(text) }, func(get setting[P]) maker {
		return byRow(func(c *Call, row int) (r R, err error) {
			p, err := get(c, row)
			if err != nil {
				return r, err
			}
			return f(c, row, p)
		})
	})
}

// recall remembers a slow function's results, since the paths and agents of a log
// repeat. It gives up once it has filled without being of use.
type recall[R any] struct {
	results    map[string]R
	size, hits int
	off        bool
}

// newRecall is for a function of a site's first argument, if the others are constants.
func newRecall[R any](s *Site) *recall[R] {
	r := &recall[R]{}
	for _, constant := range s.Consts[1:] {
		r.off = r.off || constant == nil
	}
	return r
}

func (r *recall[R]) get(key string) (R, bool) {
	result, ok := r.results[key]
	r.hits += tally(ok)
	return result, ok
}

// wants reports whether to put a result that holds size bytes.
func (r *recall[R]) wants(key string, size int) bool {
	const budget, longest, overhead = 1 << 20, 1 << 10, 64
	if size += len(key); r.off || size > longest {
		return false
	}
	if r.size += size + overhead; r.size > budget {
		*r = recall[R]{off: r.hits < len(r.results)/4}
		return false
	}
	return true
}

func (r *recall[R]) put(key string, result R) {
	if r.results == nil {
		r.results = map[string]R{}
	}
	r.results[strings.Clone(key)] = result
}
