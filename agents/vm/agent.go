// Package vm is the agent of one instance. It reports CPU, CPU pressure, memory
// and the application's own metrics, and lets the application protect the
// instance and hear of its drain.
package vm

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/rs/zerolog"

	"github.com/tideline/tideline/agents/uplink"
	"github.com/tideline/tideline/schemas"
)

// ErrLost, as the cause that ends Run's context, says that the instance is not
// ending on purpose. The agent then falls silent without saying that it leaves.
var ErrLost = errors.New("the application is lost")

// Options are what an Agent is made from.
type Options struct {
	Config schemas.AgentConfig
	// Meter is from Machine or Tree.
	Meter Meter
	// Socket is the path of the local API, or "" for none.
	Socket string
	// StateFile, if set, carries what the application said over a restart of the agent.
	StateFile string
	// Port is the instance's own, if it has one. It is scraped unless the group names another.
	Port int
	Log  zerolog.Logger
}

// Agent reports on one instance.
type Agent struct {
	options  Options
	desk     *desk
	listener net.Listener
}

// New opens the local API's socket, so that an application started next finds it. Run closes it.
func New(options Options) (*Agent, error) {
	a := &Agent{options: options}
	if options.Socket != "" {
		var err error
		if a.listener, err = listen(options.Socket); err != nil {
			return nil, fmt.Errorf("open the local API: %w", err)
		}
	}
	a.desk = openDesk(options.StateFile, options.Log)
	return a, nil
}

// Run reports on every beat until ctx ends, then says that the instance is leaving.
func (a *Agent) Run(ctx context.Context) error {
	log := a.options.Log
	if a.listener != nil {
		defer a.listener.Close()
		go a.desk.serve(ctx, a.listener)
	}
	scraper := &scraper{log: log, port: a.options.Port}
	link, err := uplink.Dial(a.options.Config, uplink.Options{Log: log, OnDirective: func(directive schemas.Directive) {
		scraper.follow(ctx, directive)
		a.desk.follow(directive)
	}})
	if err != nil {
		return err
	}
	defer link.Close()

	measuring, sending := uplink.Trouble{Log: log, Task: "measure"}, uplink.Trouble{Log: log, Task: "report"}
	uplink.Beat(ctx, 0, func() {
		sending.Note(link.Report(func(sample *schemas.Sample) {
			measuring.Note(a.options.Meter.Measure(sample))
			scraper.fill(sample)
			a.desk.fill(sample)
		}))
	})
	if !errors.Is(context.Cause(ctx), ErrLost) {
		// It carries no load: a rate over the rest of a second would be noise.
		sending.Note(link.Report(func(sample *schemas.Sample) {
			sample.Leaving = true
			a.desk.fill(sample)
		}))
	}
	return nil
}
