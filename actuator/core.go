// Package actuator drives a group to its target size. Its Core compares the
// fold with what the provider and the collector say, and plans events and
// calls. Every create and delete is logged before it is called, so the core can
// be lost at any moment and a new one goes on from the log.
package actuator

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

// Core is the actuator of one group, for one tenure as its writer.
type Core struct {
	installation string
	traitsOf     func(template string) provider.Traits
	random       *rand.Rand

	// jobs are by incarnation, and listings by template.
	jobs     map[string]*job
	listings map[string]*listing
	// refusals are by zone.
	refusals map[string]*refusal
	limited  rateLimit
	inFlight pools
	view     view
	foreign  []string
	// began is the time of the first step.
	began schemas.LogTime
	// doubt is the last time that a create may have succeeded unseen.
	doubt schemas.LogTime

	// revision is the last Spec seen, at nudged. An operator's word ends every backoff.
	revision int
	nudged   schemas.LogTime

	members []member
}

// pools count the calls in flight, by kinds that do not wait for each other.
type pools struct{ adding, detaching, deleting int }

// A job is what the core knows of one incarnation beyond the log.
type job struct {
	// calling is the operation in flight, if any.
	calling Op
	// untried says that this core named the incarnation and has made no call for it, so that it cannot exist.
	untried bool
	// result is a create, delete or attach whose outcome is yet to be logged.
	result *Result
	// failing is the operation that failed last, failures how often in a row, and why the first one's error.
	failing  Op
	failures int
	why      string
	retryAt  schemas.LogTime
	detached bool

	// What listings have said of it.
	stopped      bool
	stopDetail   string
	missed       int
	missingSince schemas.LogTime
	vanished     bool
	// stray is set for a deleted incarnation that a listing still shows.
	stray *Call
}

// A view is the collector's last answer.
type view struct {
	// live is nil if there was none.
	live     *schemas.Live
	asked    schemas.LogTime
	took     time.Duration
	answered bool
	asking   bool
}

// New is a core that knows nothing but what the fold will tell it. The random
// source names instances, so outside a simulation it must have a unique seed.
func New(installation string, traits func(template string) provider.Traits, random *rand.Rand) *Core {
	return &Core{
		installation: installation, traitsOf: traits, random: random,
		jobs: map[string]*job{}, listings: map[string]*listing{}, refusals: map[string]*refusal{},
	}
}

func (c *Core) traits(template string) provider.Traits {
	t := c.traitsOf(template)
	t.ListInterval = cmp.Or(t.ListInterval, 30*time.Second)
	t.CreateTimeout = cmp.Or(t.CreateTimeout, 10*time.Minute)
	t.Parallel = cmp.Or(t.Parallel, 16)
	return t
}

func (c *Core) job(incarnation string) *job {
	if c.jobs[incarnation] == nil {
		c.jobs[incarnation] = new(job)
	}
	return c.jobs[incarnation]
}

// Done takes the result of a call. It has its effect at the next Step.
func (c *Core) Done(result Result, now schemas.LogTime) {
	if result.Op == OpLook {
		c.view = view{live: result.Live, asked: result.Began, took: now.Sub(result.Began), answered: true}
		return
	}
	kind, retryAfter := provider.Classify(result.Err)
	c.limited.observe(result.Err, kind, retryAfter, now)
	if result.Op == OpList {
		c.listings[result.Template].done(result, now)
		return
	}
	*c.pool(result.Op)--
	j := c.job(result.Instance.Incarnation)
	j.calling = ""
	refused := result.Op == OpCreate && kind != "" && kind != provider.RateLimit
	if result.Op == OpCreate && result.Err != nil && !refused {
		c.doubt = now
	}
	switch {
	case kind == provider.RateLimit:
	case result.Err != nil && !refused:
		if j.failing != result.Op {
			j.failing, j.failures, j.why = result.Op, 0, errorText(result.Err)
		}
		j.failures++
		j.retryAt = now.Add(backoff(time.Second, 2, j.failures, maxProviderWait))
	default:
		j.failing, j.failures, j.retryAt = "", 0, 0
		if j.detached = result.Op == OpDetach; !j.detached {
			j.result = &result
		}
	}
}

func (c *Core) pool(op Op) *int {
	switch op {
	case OpDetach:
		return &c.inFlight.detaching
	case OpDelete:
		return &c.inFlight.deleting
	default:
		return &c.inFlight.adding
	}
}

// A member is an instance during one step: its record, as the step has changed it so far.
type member struct {
	group.Instance
	*job
	changed bool
}

// A step is one pass over the group.
type step struct {
	*Core
	state *group.State
	now   schemas.LogTime
	plan  Plan
	// event gathers the news. Its Changes hold, at first, the incarnations that have ended.
	event schemas.Instances
	// lookEvery is how fresh a live view this step would like, or 0 for none.
	lookEvery time.Duration
	// blocked says why a scale-in is not going ahead.
	blocked string
	// cutOff keeps the answer of lostEveryAgent, which takes a pass over the group.
	cutOff *bool
}

// Step plans what to do now, for a group that has a provider.
func (c *Core) Step(state *group.State, now schemas.LogTime) Plan {
	s := &step{Core: c, state: state, now: now, plan: Plan{Wake: now.Add(time.Minute)}}
	s.heedOperator()
	c.members = c.members[:0]
	for _, instance := range state.Roster.Instances {
		c.members = append(c.members, member{Instance: *instance, job: c.job(instance.Incarnation)})
	}
	s.readListings()
	// Until the provider has been listed, the log may be older than the fleet.
	if s.listed() && s.event.Found == 0 {
		s.recall()
		for i := range c.members {
			s.advance(&c.members[i])
		}
		s.resize()
		s.callProvider()
		s.finishDeletion()
	}
	s.scheduleListings()
	s.scheduleLook()
	s.report()
	return s.plan
}

func (s *step) heedOperator() {
	if s.revision == s.state.Revision {
		return
	}
	if s.revision == 0 {
		s.began = s.now
		// The previous writer's creates may still be on their way.
		if s.state.Deleting || s.state.Roster.Count(func(i *group.Instance) bool { return i.Started == 0 }) > 0 {
			s.doubt = s.now
		}
	} else if s.state.Ordered == s.state.SpecSequence || s.state.Deleting || len(s.foreign) > 0 {
		s.nudged = s.now
		for _, r := range s.refusals {
			r.until = min(r.until, s.now)
		}
		for _, l := range s.listings {
			if l.failures > 0 || s.state.Deleting || len(s.foreign) > 0 {
				l.next = s.now
			}
		}
	}
	s.revision = s.state.Revision
}

// due says whether a time has come, and otherwise sees to it that the core wakes then.
func (s *step) due(at schemas.LogTime) bool {
	if at > s.now {
		s.plan.Wake = min(s.plan.Wake, at)
	}
	return at <= s.now
}

// template is the one whose provider handles an instance. An adopted instance's own may be unknown.
func (s *step) template(m *member) string {
	if s.state.Templates.ByID[m.Template] != nil {
		return m.Template
	}
	return s.state.Templates.ForNew()
}

func (s *step) count(test func(*member) bool) (n int) {
	for i := range s.members {
		if test(&s.members[i]) {
			n++
		}
	}
	return n
}

func (s *step) move(m *member, state schemas.InstanceState, note string) {
	m.State, m.Since, m.Note, m.changed = state, s.now, note, true
}
