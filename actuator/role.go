package actuator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/schemas"
)

// Role is the actuator's shell: it logs the core's events and makes its calls.
type Role struct {
	// Installation labels every instance, and only instances with it are touched.
	Installation string
	// Dir holds a folder for each group's provider.
	Dir  string
	Open provider.Open
	// Enroll makes the credential of a new instance's agent.
	Enroll func(group, name, incarnation string) provider.Enrollment
}

// Name is the actuator's role.
func (Role) Name() schemas.Role { return schemas.RoleActuator }

// Wants is false of a group that only recommends.
func (Role) Wants(state *group.State) bool { return state.Managed() }

type shell struct {
	Role
	session   *stage.Session
	providers map[string]*opened
	results   chan *Result
	// cancels end the calls in flight, by incarnation.
	cancels map[string]context.CancelFunc
	calls   sync.WaitGroup
}

// opened is a template's provider, or the reason that it has none.
type opened struct {
	provider.Provider
	traits provider.Traits
	zones  []string
	err    error
	users  int
}

// Run drives one group.
func (r Role) Run(ctx context.Context, session *stage.Session) error {
	ctx, cancel := context.WithCancel(ctx)
	s := &shell{Role: r, session: session, providers: map[string]*opened{}, results: make(chan *Result, 64), cancels: map[string]context.CancelFunc{}}
	defer func() {
		cancel()
		// A hung call must not hold up the next session, which repeats it anyway.
		go func() {
			s.calls.Wait()
			for _, p := range s.providers {
				p.close()
			}
		}()
	}()
	core := New(r.Installation, s.traits, rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())))
	wake := time.NewTimer(0)
	defer wake.Stop()
	for {
		plan, now, managed := s.step(core)
		if !managed {
			<-ctx.Done()
			return nil
		}
		for _, incarnation := range plan.Cancel {
			s.cancels[incarnation]()
		}
		for _, call := range plan.Calls {
			s.start(ctx, call)
		}
		if wake.Reset(plan.Wake.Sub(now)); plan.Event != nil {
			if err := session.Append(ctx, plan.Event); err != nil {
				return err
			}
			s.logChanges(plan.Event)
			wake.Reset(0)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-session.Changed():
		case <-wake.C:
		case result := <-s.results:
			s.finish(core, result)
		}
		for range len(s.results) {
			s.finish(core, <-s.results)
		}
	}
}

func (s *shell) step(core *Core) (plan Plan, now schemas.LogTime, managed bool) {
	s.session.Read(func(r *group.Replica, at schemas.LogTime) {
		if now, managed = at, r.Managed(); managed {
			s.openProviders(r.State)
			plan = core.Step(r.State, now)
		}
	})
	return plan, now, managed
}

// openProviders keeps one open for each of the group's templates, and tries again where that failed.
func (s *shell) openProviders(state *group.State) {
	for id, p := range s.providers {
		if p.users == 0 && (p.err != nil || state.Templates.ByID[id] == nil || !slices.Equal(p.zones, state.Spec.Zones)) {
			p.close()
			delete(s.providers, id)
		}
	}
	for id, template := range state.Templates.ByID {
		if s.providers[id] != nil {
			continue
		}
		p := &opened{zones: state.Spec.Zones}
		p.Provider, p.err = s.Open(provider.Options{
			Group: state.Name, Template: template, Zones: p.zones, Dir: filepath.Join(s.Dir, state.Name), Log: s.session.Logger,
		})
		if s.providers[id] = p; p.err == nil {
			p.traits = p.Traits()
		}
	}
}

func (p *opened) close() {
	if closer, ok := p.Provider.(io.Closer); ok && p.err == nil {
		_ = closer.Close() // nothing is left to do with it
	}
}

// traits are the defaults for a template that was dropped while its listing was under way.
func (s *shell) traits(template string) provider.Traits {
	if p := s.providers[template]; p != nil {
		return p.traits
	}
	return provider.Traits{}
}

func (s *shell) start(ctx context.Context, call Call) {
	callCtx, cancel := context.WithCancel(ctx)
	if call.Instance.Incarnation != "" {
		s.cancels[call.Instance.Incarnation] = cancel
	}
	p := s.providers[call.Template]
	if p != nil {
		p.users++
	}
	s.calls.Go(func() {
		defer cancel()
		result := s.perform(callCtx, p, call)
		select {
		case s.results <- &result:
		case <-ctx.Done():
		}
	})
}

func (s *shell) finish(core *Core, result *Result) {
	delete(s.cancels, result.Instance.Incarnation)
	if p := s.providers[result.Template]; p != nil {
		p.users--
	}
	if result.Err != nil && result.Op != OpLook && !errors.Is(result.Err, context.Canceled) {
		s.session.Logger.Warn().Err(result.Err).Str("call", string(result.Op)).Str("instance", result.Instance.Name).Msg("a provider call failed")
	}
	core.Done(*result, s.session.Now())
}

func (s *shell) perform(ctx context.Context, p *opened, call Call) (result Result) {
	result.Call = call
	defer func() {
		if fault := recover(); fault != nil { // one group's provider must not stop the others
			result.Err = fmt.Errorf("the provider panicked: %v", fault)
		}
	}()
	if call.Op == OpLook {
		result.Live, result.Err = stage.AskLive(ctx, s.session.Conn(), s.session.Name)
		return result
	}
	if p == nil || p.err != nil {
		result.Err = &provider.Error{Kind: provider.Invalid, Err: errors.New("the instance's template is no longer known")}
		if p != nil {
			result.Err = &provider.Error{Kind: provider.Invalid, Err: p.err}
		}
		return result
	}
	ctx, cancel := context.WithTimeout(ctx, call.Timeout)
	defer cancel()
	return Perform(ctx, p.Provider, call, func() provider.Enrollment {
		return s.Enroll(s.session.Name, call.Instance.Name, call.Instance.Incarnation)
	})
}

// Perform makes one of the provider's calls. A create takes its agent's credential from enroll.
func Perform(ctx context.Context, p provider.Provider, call Call, enroll func() provider.Enrollment) Result {
	result := Result{Call: call}
	balancer, balances := p.(provider.Balancer)
	switch instance := call.Instance; {
	case call.Op == OpList:
		result.Listed, result.Err = p.List(ctx)
	case call.Op == OpCreate:
		result.Created, result.Err = p.Create(ctx, provider.CreateRequest{
			Identity: instance.Identity, Template: instance.Template, Zone: instance.Zone, Agent: enroll(),
		})
	case call.Op == OpDelete:
		result.Err = p.Delete(ctx, provider.DeleteRequest{Instance: instance, Grace: call.Grace})
	case call.Op == OpAttach && balances:
		result.Err = balancer.Attach(ctx, instance)
	case call.Op == OpDetach && balances:
		result.Err = balancer.Detach(ctx, instance)
	default:
		result.Err = fmt.Errorf("the provider cannot %s", call.Op)
	}
	return result
}

func (s *shell) logChanges(event *schemas.Instances) {
	for i := range event.Changes {
		change := &event.Changes[i]
		entry := s.session.Logger.Debug()
		if change.Cause != schemas.CauseResize || change.Note != "" {
			entry = s.session.Logger.Info()
		}
		entry.Str("instance", change.Name).Str("state", string(change.State)).Str("cause", string(change.Cause)).Str("note", change.Note).Msg("instance")
	}
}
