package exec

import "errors"

func runJoin(*operator, Emit) error { return errors.ErrUnsupported }
