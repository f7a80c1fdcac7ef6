package live

import (
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// Go runs task on a goroutine of its own.
func (r *Runtime) Go(task func()) { go survive("a task", task) }

// Cores is how many tasks can usefully compute at once.
func (r *Runtime) Cores() int { return r.cores }

// Await runs f on the loop and waits for it to call resume. If f panics first,
// so does the calling task, which would otherwise wait for ever.
func (r *Runtime) Await(f func(resume func())) bool {
	woken := make(chan *carriedPanic, 1)
	wake := func(p *carriedPanic) {
		select {
		case woken <- p:
		default:
		}
	}
	r.Post(func() {
		if p := catch(func() { f(func() { wake(nil) }) }); p != nil {
			wake(p)
			panic(p)
		}
	})
	select {
	case p := <-woken:
		if p != nil {
			panic(p)
		}
		return true
	case <-r.stopped:
		return false
	}
}

// Parallel runs worker 0 on the caller and the others on goroutines. Once all
// have ended, it raises the first panic among them on the caller.
func (r *Runtime) Parallel(n int, task func(worker int)) {
	if n <= 0 {
		return
	}
	var (
		others sync.WaitGroup
		first  atomic.Pointer[carriedPanic]
	)
	run := func(worker int) { first.CompareAndSwap(nil, catch(func() { task(worker) })) }
	for worker := 1; worker < n; worker++ {
		others.Go(func() { run(worker) })
	}
	run(0)
	others.Wait()
	if p := first.Load(); p != nil {
		panic(p)
	}
}

// carriedPanic is a panic on its way to another goroutine, with the stack where
// it began. It prints as its cause, and logs with that stack.
type carriedPanic struct {
	cause any
	stack []byte
}

func (p *carriedPanic) Error() string { return fmt.Sprint(p.cause) }

// Unwrap is the cause, if that is an error.
func (p *carriedPanic) Unwrap() error {
	err, _ := p.cause.(error)
	return err
}

func catch(f func()) (caught *carriedPanic) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *carriedPanic:
			caught = cause
		default:
			caught = &carriedPanic{cause: cause, stack: debug.Stack()}
		}
	}()
	f()
	return nil
}

// LogValue gives log/slog the cause and its stack.
func (p *carriedPanic) LogValue() slog.Value {
	return slog.GroupValue(slog.Any("cause", p.cause), slog.String("stack", string(p.stack)))
}
