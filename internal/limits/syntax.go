package limits

// Expressions.
const (
	// ExpressionDepth bounds the depth of an expression's tree, which a long chain
	// such as a + b + c + … reaches without any parentheses. A chain of ANDs or of
	// ORs is one level.
	ExpressionDepth = 1000
	// PlanNesting takes the place of Nesting and ExpressionDepth in UFL, where
	// compiling SQL has added casts and parentheses.
	PlanNesting = 2500
	// RepeatedNodes bounds the nodes that an expression gains when a shorthand
	// that repeats an operand, such as CASE x WHEN or (a, b) < (c, d), is spelt out.
	RepeatedNodes = 1 << 20
	// ProbedTokens bounds the tokens that are parsed again to explain a syntax error.
	ProbedTokens = 200_000
)
