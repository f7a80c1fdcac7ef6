package exec

// runDistinct is a merge of rows that are all key and no state.
func runDistinct(o *operator, emit Emit) error {
	return o.newGrouping(o.op.Schema, nil, false, emit).mergeInput()
}
