// Package timeline keeps what the dashboard's charts draw.
//
// All groups share one compressed log, so reading one group's week would
// unpack everybody's. Instead, each minute of each group is summed up as it
// passes, into small files. They are only a cache: a minute that they lack is
// folded from the log when a chart first asks for it.
package timeline

import (
	"slices"

	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

// The sizes of a point. Each is the highest of its time, but for leastServing.
const (
	leastServing = iota
	serving
	target
	recommended
	minimum
	maximum
	scheduled
	forecast
	sizeCount
)

// none is a size that does not apply.
const none = -1

// A point is a group over some time. Its JSON form is a line of a file.
type point struct {
	// At is in Unix seconds.
	At int64 `json:"t"`
	// Count is how many looks at the group it sums up. With 0 the log has nothing of the time.
	Count     int              `json:"c,omitzero"`
	Sizes     [sizeCount]int32 `json:"n,omitzero"`
	Signals   []reading        `json:"s,omitempty"`
	Decisions []Decision       `json:"d,omitempty"`

	// sequence is that of the last record in it.
	sequence uint64
}

// A reading is a signal's value as the decider saw it.
type reading struct {
	Signal string  `json:"k"`
	Count  int     `json:"c"`
	Mean   float32 `json:"v"`
	Peak   float32 `json:"p"`
	Target float32 `json:"t"`
}

// Decision is a logged decision in brief.
type Decision struct {
	Sequence uint64 `json:"sequence"`
	// Time is in Unix seconds.
	Time               int64        `json:"time"`
	PreviousTargetSize int          `json:"previousTargetSize"`
	TargetSize         int          `json:"targetSize"`
	Rule               schemas.Rule `json:"rule"`
	Reason             string       `json:"reason"`
}

// look describes a group just after a record, if that is one that charts show.
func look(r *group.Replica, record group.Record) (point, bool) {
	if !r.Exists() || record.Topic != schemas.TopicWindow && record.Topic != schemas.TopicDecision {
		return point{}, false
	}
	p := point{At: record.Time.Unix(), Count: 1, sequence: record.Sequence}
	if d, ok := record.Data.(*schemas.Decision); ok {
		p.At = max(p.At, r.Wall.Unix()) // it bears the time of its input, which later windows may have passed
		p.Decisions = []Decision{{record.Sequence, p.At, d.PreviousTargetSize, d.TargetSize, d.Rule, d.Reason}}
	}
	ready := int32(r.Serving())
	p.Sizes = [sizeCount]int32{ready, ready, int32(r.Target), none, none, none, none, none}
	if r.Decision != nil && r.Decision.RecommendedSize != nil {
		p.Sizes[recommended] = int32(*r.Decision.RecommendedSize)
	}
	if policy := r.Policy(); policy != nil {
		p.Sizes[minimum], p.Sizes[maximum] = int32(policy.Min()), int32(policy.MaxNumReplicas)
	}
	core := decider.Of(r)
	if core.Outcome.Schedule != "" {
		p.Sizes[scheduled] = int32(core.Outcome.Scheduled)
	}
	predictive := Predictive(r.Signals)
	for i, need := range core.SignalNeeds(r.State) {
		if need.Forecast > 0 && r.Signals[i].Predictive == predictive {
			p.Sizes[forecast] = max(p.Sizes[forecast], int32(need.Forecast))
		}
		if need.Value != nil {
			p.Signals = append(p.Signals, reading{need.Signal, 1, narrow(*need.Value), narrow(*need.Value), narrow(need.Target)})
		}
	}
	return p, true
}

// Predictive says whether any forecast counts. If none does, charts show what they would ask for.
func Predictive(signals []schemas.Signal) bool {
	return slices.ContainsFunc(signals, func(s schemas.Signal) bool { return s.Predictive })
}

// narrow keeps an absurd value finite, as JSON needs.
func narrow(value float64) float32 { return float32(min(max(value, -1e30), 1e30)) }

// absorb adds another point's sizes and signals, and leaves its decisions to the caller.
func (p *point) absorb(other *point) {
	if other.Count == 0 {
		return
	} else if p.Count == 0 {
		p.Sizes = other.Sizes
	}
	p.Count += other.Count
	p.Sizes[leastServing] = min(p.Sizes[leastServing], other.Sizes[leastServing])
	for size := serving; size < sizeCount; size++ {
		p.Sizes[size] = max(p.Sizes[size], other.Sizes[size])
	}
	for _, next := range other.Signals {
		if sum := p.reading(next.Signal); sum == nil {
			p.Signals = append(p.Signals, next)
		} else {
			sum.Count += next.Count
			sum.Mean += (next.Mean - sum.Mean) * float32(next.Count) / float32(max(1, sum.Count))
			sum.Peak, sum.Target = max(sum.Peak, next.Peak), next.Target
		}
	}
}

func (p *point) reading(signal string) *reading {
	for i := range p.Signals {
		if p.Signals[i].Signal == signal {
			return &p.Signals[i]
		}
	}
	return nil
}

func (p point) clone() point {
	p.Signals, p.Decisions = slices.Clone(p.Signals), slices.Clone(p.Decisions)
	return p
}

const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour
)

func floor(at, step int64) int64 { return at - at%step }

// A summer sums looks up by the minute.
type summer struct{ open point }

// add returns the minute before the look's, once that is over.
func (s *summer) add(p *point) (closed point, ok bool) {
	// Writers' clocks differ a little. Only a real step back opens an earlier minute.
	if start := floor(p.At, minute); start > s.open.At || start < s.open.At-minute {
		closed, ok = s.open, s.open.Count > 0
		s.open = point{At: start}
	}
	s.open.absorb(p)
	s.open.Decisions = append(s.open.Decisions, p.Decisions...)
	return closed, ok
}

// appendLook keeps one point for each second, with the sizes at its end.
func appendLook(points []point, p point) []point {
	if n := len(points); n > 0 && points[n-1].At == p.At {
		p.Decisions = slices.Concat(points[n-1].Decisions, p.Decisions)
		points = points[:n-1]
	}
	return append(points, p)
}
