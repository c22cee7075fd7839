package simulate

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/trace"
	"github.com/tideline/tideline/schemas"
)

// progressEvery is how many virtual seconds pass between two looks at the outside world.
const progressEvery = 1 << 16

// Run is one policy to be tried on a trace.
type Run struct {
	Name  string
	File  *schemas.Group
	Drive Drive
	// BootTime is from an instance's creation until it serves. Default: the initialization period.
	BootTime *time.Duration
	// InitialSize is the warm instances at the start. Default: what carries the first load at the target.
	InitialSize *int
	// Price is that of an instance-hour, or 0.
	Price float64

	// OnDecision, if set, is called after the group has followed each decision.
	OnDecision func(Moment)
	// OnProgress, if set, is called now and then with the share that is done.
	OnProgress func(float64)

	onRecord func(group.Record)
}

// Moment is a decision and the group just after it.
type Moment struct {
	*schemas.Decision
	Time    time.Time
	Serving int
	// Demand is in busy instances. The decision may have seen less of it.
	Demand float64
}

// Play runs every whole second of the trace.
func (r Run) Play(ctx context.Context, t *trace.Trace) (*Result, error) {
	start := t.Start().Add(time.Second - 1).Truncate(time.Second)
	first, seconds := start.UnixMilli(), int64(t.Start().Add(t.Span()).Sub(start)/time.Second)
	cursor := t.Cursor()
	load := cursor.At(first)
	l := newLoop(&group.Replica{State: group.New(cmp.Or(r.File.Name, "simulated")), Follower: decider.New()}, r.initialSize(load), first)
	l.onRecord, l.fleet.bootTime = r.onRecord, *cmp.Or(r.BootTime, new(r.File.Initialization()))
	if err := l.apply(r.File); err != nil {
		return nil, err
	}
	for i := range l.demands {
		l.demands[i].known = true
	}
	if r.OnDecision != nil {
		l.onDecision = func(d *schemas.Decision) {
			r.OnDecision(Moment{d, l.wall(), l.fleet.serving(), load / r.Drive.PerInstance})
		}
	}
	score := newScorer(start, l.fleet.size)
	for second := range seconds + 1 {
		if second%progressEvery == 0 {
			if err := ctx.Err(); err != nil {
				return nil, err
			} else if r.OnProgress != nil {
				r.OnProgress(float64(second) / float64(seconds+1))
			}
		}
		if load = cursor.At(first + second*1000); r.Drive.Signal != "" {
			l.demands[r.Drive.index].total = r.Drive.Total(load)
		}
		if err := l.step(schemas.LogTime(second*1000), first+second*1000); err != nil {
			return nil, err
		}
		score.add(second, load/r.Drive.PerInstance, l.fleet.size, l.fleet.serving())
	}
	result := score.result(r.Name, r.Price)
	result.Notes = slices.Concat(r.Drive.Notes, []string{bootNote(l.fleet.bootTime)}, cautions(r.File.AutoscalingPolicy, result))
	return result, nil
}

func (r Run) initialSize(load float64) int {
	policy := r.File.AutoscalingPolicy
	signals, _ := policy.Signals() // NewDrive has parsed them
	switch {
	case r.InitialSize != nil:
		return *r.InitialSize
	case r.Drive.Signal == "":
		return policy.Min()
	}
	signal := signals[r.Drive.index]
	size := max(math.Ceil(r.Drive.Total(load)/signal.Target-1e-6), float64(policy.Min()))
	if !signal.Kind.PerGroup() {
		size = max(size, 1) // with no instance to report, the group would never leave 0
	}
	return int(min(size, float64(policy.MaxNumReplicas)))
}

func bootNote(bootTime time.Duration) string {
	return fmt.Sprintf("an instance serves %s after its creation (--boot-time)", bootTime)
}

// cautions name the likely causes of a result that surprises.
func cautions(policy *schemas.Policy, r *Result) (notes []string) {
	if mode := policy.ModeInForce(); mode != schemas.ModeOn {
		notes = append(notes, fmt.Sprintf("the policy's mode is %s, and the run keeps to it", mode))
	}
	if r.PeakDemand > float64(policy.MaxNumReplicas) {
		notes = append(notes, fmt.Sprintf("the peak demand fills %.1f instances, and maxNumReplicas is %d", r.PeakDemand, policy.MaxNumReplicas))
	}
	return notes
}
