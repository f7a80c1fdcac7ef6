package daemon

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/pierql/pier/vri"
)

// returnMemory hands a finished query's memory back to the system, until ctx is
// done. An idle Go program would keep it for minutes.
func (d *daemon) returnMemory(ctx context.Context) {
	const worthReturning = 8 << 20
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var atLastReturn uint64
	tick := time.NewTicker(2 * time.Second)
	defer tick.Stop()
	for wasIdle := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		idle := false
		vri.OnLoop(d.rt, func() { idle = d.node.Queries() == 0 })
		metrics.Read(allocated)
		if total := allocated[0].Value.Uint64(); idle && wasIdle && total-atLastReturn > worthReturning {
			// Pooled buffers outlive one collection.
			debug.FreeOSMemory()
			debug.FreeOSMemory()
			atLastReturn = total
		}
		wasIdle = idle
	}
}
