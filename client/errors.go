package client

import (
	"errors"
	"fmt"

	"github.com/pierql/pier/opgraph/expr"
)

// BadQueryError says that a query's text or settings are at fault, so that
// sending it again cannot help.
type BadQueryError struct {
	// Message says what is wrong. Where that has a place in the text, it goes on
	// to show the line, with a caret.
	Message string
	// Line and Column count from 1, and are 0 if there is no place.
	Line, Column int

	// stale says that the fleet or a published table is not as the plan took it to be.
	stale bool
}

func (e *BadQueryError) Error() string { return e.Message }

func badQuery(format string, args ...any) error {
	return &BadQueryError{Message: fmt.Sprintf(format, args...)}
}

// locate turns a fault in text into a BadQueryError, and leaves other errors.
func locate(err error, text string) error {
	var fault *expr.Error
	if !errors.As(err, &fault) {
		return err
	}
	return &BadQueryError{Message: fault.Show(text), Line: fault.Pos.Line, Column: fault.Pos.Column}
}

// FailedError says that a query was refused or could not finish.
type FailedError struct {
	Reason string
	// Report says how far it came. It is nil if the query never started.
	Report *Report
}

func (e *FailedError) Error() string { return e.Reason }
