package world

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tideline/tideline/actuator"
	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/agents/health"
	"github.com/tideline/tideline/agents/schedule"
	"github.com/tideline/tideline/collector"
	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

// checkpointEvery is short, so that short runs recover from checkpoints too.
const checkpointEvery = 97 * time.Second

// A plane is one process of the control plane, with every role. It does what the roles' shells do.
type plane struct {
	*World
	replica  *group.Replica
	ledger   *collector.Ledger
	windower collector.Windower
	health   health.Core
	actuator *actuator.Core

	superseded, dead bool
	held             *schemas.Event
	// stirred says that the actuator has news, and wake is when it wants a step without any.
	stirred bool
	wake    schemas.LogTime

	nextRound    time.Duration
	scheduled    *schemas.Policy
	scheduleDue  time.Time
	scheduleSkew time.Duration
}

// A flight is a call on its way.
type flight struct {
	actuator.Call
	CallFate
	from  *plane
	lands time.Duration
}

func newPlane(w *World, replica *group.Replica) *plane {
	traits := func(string) provider.Traits { return w.Traits }
	p := &plane{
		World: w, replica: replica, ledger: collector.NewLedger(w.now()), stirred: true,
		actuator: actuator.New(Installation, traits, rand.New(rand.NewPCG(w.random.Uint64(), 2))),
	}
	p.sync()
	return p
}

func (p *plane) hear(record group.Record) {
	_ = p.replica.Apply(record) // the world has reported it
	p.stirred = true
	p.sync()
}

func (p *plane) sync() {
	if p.replica.Exists() {
		p.ledger.Sync(p.replica.State)
		p.windower.Sync(p.replica.State)
	}
}

func (p *plane) active() bool { return !p.dead && p.held == nil && p.replica.Exists() }

func (p *plane) append(event schemas.Event) {
	fate := Stored
	if p.Store != nil && !p.superseded {
		fate = p.Store(event.Data)
	}
	switch fate {
	case Stored:
		p.store(event)
	case Held:
		p.held = &event
		p.Freeze()
	case Unlogged:
		p.sequence++
		p.hear(group.NewRecord(event, p.sequence))
	case Unacknowledged:
		p.store(event)
		fallthrough
	case Lost:
		p.dead = true
		p.Crash()
	}
}

// store is the write as it reaches the stream, where the fence is.
func (p *plane) store(event schemas.Event) {
	p.held, p.dead = nil, p.superseded
	if !p.superseded || p.Unfenced {
		p.World.store(event)
	}
}

// tick is the work that the clock brings: schedules, a reading, health checks and checkpoints.
func (p *plane) tick() {
	if p.active() {
		p.publishSchedules()
	}
	if p.active() {
		if window := p.windower.Add(p.now(), p.ledger.Read(p.now())); window != nil {
			p.append(p.event(window))
		}
	}
	if p.active() && p.replica.Spec.AutoHealing != nil && p.elapsed >= p.nextRound {
		p.nextRound = p.elapsed + p.replica.Spec.AutoHealing.HealthCheck.Interval()
		p.checkHealth()
	}
	if p.active() && p.KeepLog && p.elapsed%checkpointEvery == 0 {
		if checkpoint, err := p.replica.Checkpoint(); err != nil {
			p.Err = err
		} else {
			p.append(p.event(checkpoint))
		}
	}
}

func (p *plane) publishSchedules() {
	policy, now := p.replica.Policy(), p.wall()
	due := policy != p.scheduled || p.Skew != p.scheduleSkew || !p.scheduleDue.IsZero() && !now.Before(p.scheduleDue)
	if !due || !(schedule.Role{}).Wants(p.replica.State) {
		return
	}
	var current *schemas.Schedules
	current, p.scheduleDue = schedule.Evaluate(policy, p.replica.Schedules, now)
	if p.scheduled, p.scheduleSkew = policy, p.Skew; current != p.replica.Schedules {
		p.append(p.event(current))
	}
}

func (p *plane) checkHealth() {
	var results []health.Result
	for _, target := range health.Targets(p.replica.State) {
		result := health.Result{Target: target, State: schemas.Healthy}
		if m := p.Fleet.Find(target.Incarnation); m == nil || m.Unhealthy || m.Stopped || !m.booted() {
			result.State, result.Detail = schemas.Unhealthy, "health check: status 503"
		}
		if p.Check != nil {
			p.Check(&result)
		}
		results = append(results, result)
	}
	var live *schemas.Live
	if health.NeedsLive(results) {
		live = p.ledger.Live(p.now())
	}
	if event := p.health.Judge(p.replica.State, p.now(), results, live); event != nil {
		p.append(p.event(event))
	}
}

// step lets the decider or else the actuator act once, and says whether either did.
func (p *plane) step() bool {
	if !p.active() {
		return false
	}
	if decision, due := decider.Of(p.replica).Decide(p.replica.State); due {
		p.append(decision)
		return true
	}
	if !p.stirred && p.now() < p.wake {
		return false
	}
	p.stirred = false
	plan := p.actuator.Step(p.replica.State, p.now())
	p.wake = plan.Wake
	for _, call := range plan.Calls {
		f := flight{Call: call, from: p}
		if p.Call != nil && call.Op != actuator.OpLook {
			f.CallFate = p.Call(call)
		}
		f.lands = p.elapsed + f.Delay
		p.calls = append(p.calls, f)
	}
	if plan.Event != nil {
		p.append(p.event(plan.Event))
	}
	return plan.Event != nil || len(plan.Calls) > 0
}

func (w *World) landCalls() (landed bool) {
	w.calls = slices.DeleteFunc(w.calls, func(f flight) bool {
		if f.lands > w.elapsed {
			return false
		}
		result := actuator.Result{Call: f.Call}
		if f.Op == actuator.OpLook {
			result.Live = f.from.ledger.Live(w.now())
		} else if f.Err == nil || f.Anyway {
			result = actuator.Perform(context.Background(), &w.Fleet, f.Call, func() provider.Enrollment { return provider.Enrollment{} })
		}
		if f.Err != nil {
			result = actuator.Result{Call: f.Call, Err: f.Err}
		}
		f.from.actuator.Done(result, w.now())
		f.from.stirred, landed = true, true
		return true
	})
	return landed
}
