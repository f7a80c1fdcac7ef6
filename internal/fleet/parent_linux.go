package fleet

import "syscall"

// dieWithParent keeps peers from outliving a parent that is killed.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
