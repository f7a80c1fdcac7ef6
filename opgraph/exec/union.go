package exec

func runUnion(o *operator, emit Emit) error {
	emit = o.narrow(o.inputSchema(0), emit)
	for i := range o.op.Inputs {
		if err := o.input(i, emit); err != nil {
			return err
		}
	}
	return nil
}
