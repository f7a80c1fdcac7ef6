package opgraph

// Keyword implements Spec.
func (*Scan) Keyword() string { return "scan" }

// Keyword implements Spec.
func (*Describe) Keyword() string { return "describe" }

// Keyword implements Spec.
func (*Values) Keyword() string { return "values" }

// Keyword implements Spec.
func (*Input) Keyword() string { return "input" }

// Keyword implements Spec.
func (*Receive) Keyword() string { return "receive" }

// Keyword implements Spec.
func (*Select) Keyword() string { return "select" }

// Keyword implements Spec.
func (*Project) Keyword() string { return "project" }

// Keyword implements Spec.
func (*Group) Keyword() string { return "group" }

// Keyword implements Spec.
func (*Merge) Keyword() string { return "merge" }

// Keyword implements Spec.
func (*Distinct) Keyword() string { return "distinct" }

// Keyword implements Spec.
func (*Sort) Keyword() string { return "sort" }

// Keyword implements Spec.
func (*Top) Keyword() string { return "top" }

// Keyword implements Spec.
func (*Limit) Keyword() string { return "limit" }

// Keyword implements Spec.
func (*Join) Keyword() string { return "join" }

// Keyword implements Spec.
func (*Union) Keyword() string { return "union" }

// Keyword implements Spec.
func (*Window) Keyword() string { return "window" }

// Keyword implements Spec.
func (*Unnest) Keyword() string { return "unnest" }

// Keyword implements Spec.
func (*Tee) Keyword() string { return "tee" }

// Keyword implements Spec.
func (*Queue) Keyword() string { return "queue" }

// Keyword implements Spec.
func (*Tree) Keyword() string { return "tree" }

// Keyword implements Spec.
func (*Put) Keyword() string { return "put" }

// Keyword implements Spec.
func (*Broadcast) Keyword() string { return "broadcast" }

// Keyword implements Spec.
func (*Result) Keyword() string { return "result" }

// String is the placement's name in UFL.
func (p Placement) String() string { return [...]string{"all", "proxy", "owners"}[p] }

// String is the word before join in UFL.
func (k JoinKind) String() string {
	return [...]string{"inner", "left", "right", "full", "semi", "anti", "mark", "single"}[k]
}

// String is the unit's keyword.
func (u FrameUnit) String() string { return [...]string{"rows", "range", "groups"}[u] }

// String is the bound's keywords, without its offset.
func (k BoundKind) String() string {
	return [...]string{"unbounded preceding", "preceding", "current row", "following", "unbounded following"}[k]
}
