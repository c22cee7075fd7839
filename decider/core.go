// Package decider turns a group's log into decisions. Its Core follows every
// event and never looks at a clock, so the same log gives the same decisions,
// whether it is live, replayed or simulated.
package decider

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

// RulesVersion rises with every release that would decide differently, or word a decision differently, on the same log.
const RulesVersion = 1

// Core is the decider of one group.
type Core struct {
	memory
	// scheduleNotices depend only on the policy and the last schedule event.
	scheduleNotices []notice
}

// memory is what a checkpoint holds.
type memory struct {
	RulesVersion int    `json:"rulesVersion"`
	Born         uint64 `json:"born"`
	Restarts     int    `json:"restarts,omitzero"`
	// Input is the position of the last event evaluated, and Wall its wall time.
	Input uint64          `json:"input"`
	Wall  time.Time       `json:"wall"`
	Now   schemas.LogTime `json:"now"`
	// LastWindow is when the last window closed.
	LastWindow schemas.LogTime `json:"lastWindow"`
	// Due is the position since which the log has lacked a decision, or 0.
	Due uint64 `json:"due,omitzero"`

	// Autoscaling says that there was a policy at the last evaluation.
	Autoscaling bool      `json:"autoscaling,omitzero"`
	Signals     []*signal `json:"signals,omitempty"`
	// Needs is the history behind stabilization, and Recommended that behind the scale-in control.
	Needs       peaks `json:"needs,omitempty"`
	Recommended peaks `json:"recommended,omitempty"`
	Guess       guess `json:"guess,omitzero"`
	// Adopted is a size found at the provider, which holds for one stabilization period.
	Adopted mark `json:"adopted,omitzero"`
	// Overdue is how many instances a scale-in spares for late reports, and when they last were.
	Overdue mark `json:"overdue,omitzero"`
	// Reseed says that the history starts again at the next window.
	Reseed bool `json:"reseed,omitzero"`

	Outcome outcome `json:"outcome"`
}

// New is the decider of a group before its first event.
func New() *Core { return &Core{memory: memory{RulesVersion: RulesVersion}} }

// NewFollower is New for callers that hold any group.Follower.
func NewFollower() group.Follower { return New() }

// Follow evaluates the group after a record that can change the result.
func (c *Core) Follow(state *group.State, record group.Record) {
	if !state.Exists() || state.Born != c.Born {
		*c = *New()
		c.Born, c.Now, c.LastWindow = state.Born, state.Now, state.Now
	}
	if !state.Exists() {
		return
	}
	switch data := record.Data.(type) {
	case *schemas.Spec:
		c.followSpec(state, data)
	case *schemas.Window:
		c.followWindow(state, data, record.Time)
	case *schemas.Schedules:
		c.scheduleNotices = noticeSchedules(state)
	case *schemas.Decision:
		c.Due = 0
	case *schemas.Health, *schemas.Instances:
	default:
		return
	}
	// A decision bears the time of its input, which may be older than the last event's.
	if record.Topic != schemas.TopicDecision {
		c.Wall = record.Time
	}
	if state.Restarts != c.Restarts {
		c.Restarts, c.Adopted, c.Reseed = state.Restarts, mark{state.Found, c.Now}, true
		c.seed(state, max(state.Target, state.Found))
	}
	c.Input = record.Sequence
	if state.Deleting {
		c.Due = 0
		return
	}
	c.evaluate(state)
	if c.Due == 0 && c.differs(state) {
		c.Due = record.Sequence
	}
}

func (c *Core) followSpec(state *group.State, spec *schemas.Spec) {
	c.Now = max(c.Now, spec.At)
	if spec.Action == schemas.ActionApply || spec.Action == schemas.ActionResize {
		c.Adopted = mark{} // the operator has seen the group since
	}
	if spec.Action == schemas.ActionSeed {
		c.seedForecast(state, spec.Seed)
	}
	if spec.Action != schemas.ActionApply {
		return
	}
	if autoscaling := state.Policy() != nil; autoscaling != c.Autoscaling {
		c.Autoscaling, c.Signals, c.Needs, c.Recommended, c.Guess = autoscaling, nil, nil, nil, guess{}
		c.seed(state, startingSize(state))
	}
	old := c.Signals
	c.Signals = make([]*signal, len(state.Signals))
	for i, spec := range state.Signals {
		c.Signals[i] = &signal{Name: spec.Name, Measure: state.Measure(spec)}
		if at := slices.IndexFunc(old, func(s *signal) bool { return s.Name == spec.Name && s.Measure == c.Signals[i].Measure }); at >= 0 {
			c.Signals[i] = old[at]
		}
	}
	c.scheduleNotices = noticeSchedules(state)
}

func (c *Core) followWindow(state *group.State, window *schemas.Window, wall time.Time) {
	gap := window.At.Sub(c.LastWindow) > schemas.Freshness
	c.noteOverdue(state, window)
	c.Now, c.LastWindow = max(c.Now, window.At), window.At
	if c.Reseed && c.Adopted.Size > 0 {
		c.Adopted.At = c.Now
	}
	if gap || c.Reseed {
		c.Reseed = false
		c.seed(state, currentSize(state))
	}
	for i, s := range c.Signals {
		s.learn(state, &state.Signals[i], window, wall)
		if gap {
			s.forgetLoad()
		}
		was := s.missing()
		if s.observe(&state.Signals[i], window.Load(s.Name), state.Spec); was && !s.missing() {
			// Nothing is known of the load before, so scale-in waits a whole period from here.
			c.Needs.add(currentSize(state), c.Now, state.Policy().Stabilization())
		}
	}
}

// seed makes a size the peak of the past period, for want of a history.
func (c *Core) seed(state *group.State, size int) {
	if policy := state.Policy(); policy != nil {
		c.Needs.add(size, c.Now, policy.Stabilization())
		c.Recommended.add(size, c.Now, 0)
	}
}

func smoothing(spec *schemas.Group) time.Duration {
	return min(smoothedWindows*spec.Window(), longestSmoothing)
}

// differs says whether the outcome is news to the log.
func (c *Core) differs(state *group.State) bool {
	last, o := state.Decision, &c.Outcome
	switch {
	case last == nil, last.Position < state.Ordered, o.Target != state.Target, o.Target != last.TargetSize:
		return true
	case c.Autoscaling != (last.RecommendedSize != nil), c.Autoscaling && o.Recommended != *last.RecommendedSize:
		return true
	}
	return !slices.EqualFunc(o.Notices, last.StatusDetails, func(n notice, d schemas.StatusDetail) bool { return n.Type == d.Type })
}

// Decide returns the decision that the log lacks, if it lacks one. It changes
// nothing: the decision counts once it has been logged and followed. One that
// became due during a backlog stays due, so that replay can tell a catch-up
// from a lost decision.
func (c *Core) Decide(state *group.State) (schemas.Event, bool) {
	if c.Due == 0 {
		return schemas.Event{}, false
	}
	decision := c.describe(state)
	return schemas.Event{ID: "decision-" + strconv.FormatUint(c.Input, 10), Group: state.Name, Time: c.Wall, Data: decision}, true
}

// Marshal encodes the core for a checkpoint.
func (c *Core) Marshal() ([]byte, error) { return json.Marshal(&c.memory, json.Deterministic(true)) }

// Unmarshal restores the core from the checkpoint that also held state.
func (c *Core) Unmarshal(state *group.State, data []byte) error {
	*c = Core{}
	if err := json.Unmarshal(data, &c.memory); err != nil {
		return err
	}
	if c.Born != state.Born || c.Autoscaling != (state.Policy() != nil) || len(c.Outcome.Asks) != len(c.Signals) ||
		!slices.EqualFunc(c.Signals, state.Signals, func(s *signal, spec schemas.Signal) bool { return s != nil && s.fits(&spec, state.Window) }) {
		return errors.New("its signals are not those of the policy")
	}
	if state.Exists() && !state.Deleting && !c.Outcome.fits(state) {
		return errors.New("its last evaluation is not of this group")
	}
	c.scheduleNotices = noticeSchedules(state)
	c.RulesVersion = RulesVersion
	return nil
}

// fits says that the signal is the policy's, and has no load that the last window lacks.
func (s *signal) fits(spec *schemas.Signal, window *schemas.Window) bool {
	return s.Name == spec.Name && (s.missing() || window != nil && window.Load(s.Name) != nil)
}

// fits says that all that the outcome refers to is there to be put into words.
func (o *outcome) fits(state *group.State) bool {
	policy := state.Policy()
	unfounded := func(n notice) bool {
		return n.Type == schemas.SizePinned && state.Pin == nil || n.Type != schemas.SizePinned && policy == nil ||
			n.Type == schemas.CustomMetricInvalid && (state.Window == nil || state.Window.Load(n.About) == nil)
	}
	switch {
	case o.Rule == schemas.RulePinned && state.Pin == nil, slices.ContainsFunc(o.Notices, unfounded):
		return false
	case policy == nil:
		return slices.Contains([]schemas.Rule{schemas.RuleNoAutoscaler, schemas.RuleManual, schemas.RulePinned, schemas.RuleAdopted}, o.Rule)
	case o.RecommendedRule == schemas.RuleScaleInControl && policy.ScaleInControl == nil:
		return false
	}
	return o.Leader >= 0 && o.Leader < len(o.Asks) ||
		slices.Contains([]schemas.Rule{schemas.RuleSchedule, schemas.RuleSignalMissing, schemas.RuleUnhealthy}, o.WantedRule)
}
