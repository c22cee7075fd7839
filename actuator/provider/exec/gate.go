package exec

import (
	"context"
	"runtime"
	"sync"
	"time"
)

// startUp is the longest that a program keeps its place, so that one that hangs holds nobody up.
const startUp = 100 * time.Millisecond

// A gate spaces out the starts of programs. A thousand groups that all start
// theirs at once would take the cores, threads and open files that the control plane needs.
type gate chan struct{}

// Listings have a gate of their own, so that no create waits behind them.
var listGate, changeGate = make(gate, 2*runtime.NumCPU()), make(gate, 8*runtime.NumCPU())

// enter lets groups take turns, so that one's first create does not wait for all of another's.
func (p *program) enter(ctx context.Context, operation string) (leave func(), err error) {
	if operation == opList {
		return listGate.enter(ctx)
	}
	p.queueing.Lock()
	defer p.queueing.Unlock()
	return changeGate.enter(ctx)
}

// enter waits for a place, which is held for startUp or until leave is called.
func (g gate) enter(ctx context.Context) (leave func(), err error) {
	select {
	case g <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	free := sync.OnceFunc(func() { <-g })
	timer := time.AfterFunc(startUp, free)
	return func() {
		timer.Stop()
		free()
	}, nil
}
