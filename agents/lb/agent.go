// Package lb is the agent on a load balancer's host. It reports an HAProxy
// backend's demand, and keeps the backend's servers equal to the group's instances.
//
// Instances go into the slots of a server-template, so all their options stay
// in the operator's configuration. The agent keeps HAProxy's state file
// current, so HAProxy restores the slots by itself when it reloads or restarts.
package lb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/tideline/tideline/agents/uplink"
	"github.com/tideline/tideline/schemas"
)

// lookupTimeout bounds all of one step's look-ups of host names.
const lookupTimeout = 500 * time.Millisecond

// Options are what Run needs.
type Options struct {
	Config schemas.AgentConfig
	// Socket is the path of HAProxy's stats socket, at level admin.
	Socket string
	// Dir holds BACKEND.state, which HAProxy loads, and the agent's own files.
	Dir string
	Log zerolog.Logger
}

// CheckConfig refuses a configuration that is not a balancer node's.
func CheckConfig(config schemas.AgentConfig) error {
	if !strings.HasPrefix(config.Source, schemas.BalancerSource) {
		return fmt.Errorf("source: %q is not a balancer node's, which starts with %s", config.Source, schemas.BalancerSource)
	}
	return nil
}

type agent struct {
	options Options

	mu               sync.Mutex
	book             book
	store            store
	workers          *workers
	reading, keeping uplink.Trouble
}

// Run works until ctx ends, with or without a control plane. It leaves HAProxy as it is.
func Run(ctx context.Context, options Options) error {
	if err := CheckConfig(options.Config); err != nil {
		return err
	}
	if err := os.MkdirAll(options.Dir, 0o755); err != nil {
		return err
	}
	log := options.Log
	a := &agent{
		options: options, store: store{dir: options.Dir, group: options.Config.Group}, workers: &workers{},
		reading: uplink.Trouble{Log: log, Task: "read HAProxy"}, keeping: uplink.Trouble{Log: log, Task: "keep the servers"},
	}
	var err error
	if a.book, err = a.store.load(); err != nil {
		log.Warn().Err(err).Msg("cannot read the saved servers; HAProxy keeps its own until the control plane answers")
	}
	defer a.close()
	link, err := uplink.Dial(options.Config, uplink.Options{Log: log, OnDirective: func(directive schemas.Directive) {
		a.mu.Lock()
		defer a.mu.Unlock()
		// Without a backend there is nothing to go by, and the servers stay.
		if directive.Backend != nil && ctx.Err() == nil {
			a.follow(*directive.Backend)
			a.step(ctx, func(*schemas.BalancerSample) {})
		}
	}})
	if err != nil {
		return err
	}
	defer link.Close()

	sending := uplink.Trouble{Log: log, Task: "report"}
	uplink.Beat(ctx, 0, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.step(ctx, func(balancer *schemas.BalancerSample) {
			sending.Note(link.Report(func(sample *schemas.Sample) { sample.Balancer = balancer }))
		})
	})
	// It does not say that it leaves: HAProxy goes on serving, and its share of the load is then unknown, not gone.
	return nil
}

func (a *agent) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.workers.close()
	a.store.release()
}

func (a *agent) follow(backend schemas.Backend) {
	if backend.Name != a.book.Backend.Name {
		a.book = book{}
	}
	a.book.Backend = backend
}

// step reads HAProxy, reports what it saw or nil, and then corrects it.
func (a *agent) step(ctx context.Context, report func(*schemas.BalancerSample)) {
	if a.book.Backend.Name == "" {
		report(nil) // this asks for a directive
		return
	}
	err := a.read()
	if a.reading.Note(err); err != nil {
		report(nil)
		return
	}
	now, view := time.Now(), a.workers.combined()
	// The state is saved before it is reported, so what the control plane knows survives a reload.
	saveErr := a.store.saveState(a.book.Backend.Name, view)
	report(a.book.observe(now, view))
	a.keeping.Note(errors.Join(saveErr, a.keep(ctx, now, view)))
}

func (a *agent) read() error {
	name := a.book.Backend.Name
	// The name goes into commands and file names.
	if strings.ContainsFunc(name, func(r rune) bool { return !strings.ContainsRune(backendRunes, r) }) {
		return fmt.Errorf("%.80q is not the name of an HAProxy backend", name)
	}
	if err := a.store.claim(name); err != nil {
		return err
	}
	if a.workers.backend != name {
		a.workers.close()
		a.workers = &workers{socket: a.options.Socket, backend: name, byPID: map[string]*worker{}, requests: a.workers.requests}
	}
	before := a.workers.current
	if err := a.workers.refresh(); err != nil {
		return err
	}
	inUse := func(w *worker) bool { return slices.ContainsFunc(w.view.slots, func(s slot) bool { return !s.vacant }) }
	if before != nil && before != a.workers.current && inUse(before) && !inUse(a.workers.current) {
		a.options.Log.Error().Str("backend", name).Str("file", a.store.statePath(name)).
			Msg("HAProxy started without its servers: the backend needs load-server-state-from-file local, and this file as its server-state-file-name")
	}
	return nil
}

const backendRunes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:"

// keep goes on past any failure: what was left undone is planned again at the next step.
func (a *agent) keep(ctx context.Context, now time.Time, view view) error {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	err := a.book.assign(view, func(host string) (netip.Addr, error) { return resolve(ctx, host) })
	plans := a.book.plan(now, view)
	err = errors.Join(err, a.store.saveBook(&a.book))
	var refused error
	for _, order := range plans {
		failure := a.workers.current.do(order.commands)
		if refused = cmp.Or(refused, failure); failure == nil {
			a.options.Log.Info().Str("instance", order.instance).Strs("commands", order.commands).Msg("changed a server")
		}
	}
	if len(plans) > 0 {
		if err := a.workers.read(a.workers.current); err != nil {
			return err
		}
		err = errors.Join(err, a.store.saveState(a.book.Backend.Name, a.workers.current.view))
	}
	return errors.Join(err, refused, a.workers.drainOld())
}

func resolve(ctx context.Context, host string) (netip.Addr, error) {
	address, err := netip.ParseAddr(host)
	if err != nil {
		found, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		if err != nil {
			return netip.Addr{}, err
		}
		address = slices.MinFunc(found, func(a, b netip.Addr) int { return a.Unmap().Compare(b.Unmap()) }) // IPv4 first
	}
	return address.Unmap().WithZone(""), nil
}
