package exec

import "errors"

func runWindow(*operator, Emit) error { return errors.ErrUnsupported }
