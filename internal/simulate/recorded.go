package simulate

import (
	"math"
	"time"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

// Doubt is why a log does not show the true demand.
type Doubt string

// The doubts.
const (
	// Saturated CPU shows the least that the demand was.
	Saturated Doubt = "SATURATED"
	// Missing is a time in which a signal of the policy on trial had no data.
	Missing Doubt = "MISSING"
	// Gap is a time with no windows. Neither run counts it.
	Gap Doubt = "GAP"
)

// Unknown is a time in which the true demand is not known.
type Unknown struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	Why  Doubt     `json:"why"`
}

// shiftSeconds is how long a new level has lasted, at least, when a window names it.
const shiftSeconds = 3

// A course is one signal's load over the seconds of a window, as far as the window tells it.
type course struct {
	known bool
	// The load is before until the second changeAt, and after from then on.
	before, after float64
	changeAt      int
	noise         float64
}

// follow takes the signal's part of the next window, which is nil if it has none.
func (c *course) follow(window *schemas.Window, load *schemas.Load, kind schemas.SignalKind, seconds int) {
	if load == nil || load.Seconds == 0 {
		*c = course{}
		return
	}
	previous, mean := *c, trueTotal(window, load, kind)
	// The means themselves keep a part of the noise, and all of it in windows of one second.
	*c = course{known: true, after: mean, noise: load.Noise * math.Sqrt(1-1/float64(max(1, seconds)))}
	if load.Shift == "" || !previous.known || load.Total == 0 {
		return
	}
	// The mean lies between the old level and the new one, and so tells when the change came.
	c.after = load.Level * mean / load.Total
	share := (c.after - mean) / (c.after - previous.after)
	if latest := seconds - shiftSeconds; share > 0 && latest > 0 {
		c.changeAt = int(math.Round(min(share*float64(seconds), float64(latest))))
		c.before = previous.after
	}
}

func (c *course) level(second int) float64 {
	if second < c.changeAt {
		return c.before
	}
	return c.after
}

// reading swings about the level by the recorded noise. Without that, each
// step from one window's mean to the next would pass for a surge or a drop.
func (c *course) reading(second int, up bool) float64 {
	level := c.level(second)
	if up {
		return level + min(c.noise, level)
	}
	return level - min(c.noise, level)
}

// trueTotal is the load that was asked of the group. It adds the shares of silent
// instances, and leaves out what initializing ones spent on starting.
func trueTotal(window *schemas.Window, load *schemas.Load, kind schemas.SignalKind) float64 {
	switch {
	case window.Warm == 0 && kind == schemas.KindGroupUtilization:
		return load.Value * float64(max(1, window.Serving))
	case kind == schemas.KindGroupUtilization:
		return load.Total * float64(max(1, window.Serving)) / float64(window.Warm)
	case window.Warm == 0:
		return load.Total
	}
	// The counts are those at the close, by when the initializing instances may have become warm.
	if window.Members == window.Warm {
		return load.Total + load.Unreported
	}
	warm := load.WarmTotal()
	return warm + min(load.Initializing, warm*float64(max(0, window.Serving-window.Warm))/float64(window.Warm))
}

// conversion turns a recorded signal's unit into that of the signal on trial.
// It is 0 if the two measure different things.
func conversion(recorded, tried *group.State, from, to schemas.Signal) float64 {
	was, is := recorded.Spec.LoadBalancer, tried.Spec.LoadBalancer
	switch {
	case from.Name != to.Name:
		return 0
	case recorded.Measure(from) == tried.Measure(to):
		return 1
	case to.Kind != schemas.KindBalancer || was == nil || is == nil || (was.MaxRatePerInstance == nil) != (is.MaxRatePerInstance == nil):
		return 0
	}
	return was.Capacity() / is.Capacity()
}

// bootTimes learns from a log how long its instances take to serve.
type bootTimes struct {
	created map[string]schemas.LogTime
	sum     time.Duration
	count   int
}

func (b *bootTimes) follow(changes []schemas.Instance) {
	for _, instance := range changes {
		created, known := b.created[instance.Incarnation]
		switch instance.State {
		case schemas.Creating:
			if !known {
				b.created[instance.Incarnation] = instance.Since
			}
		case schemas.Starting:
		default:
			if delete(b.created, instance.Incarnation); known && instance.State == schemas.Running {
				b.sum, b.count = b.sum+max(0, instance.Since.Sub(created)), b.count+1
			}
		}
	}
}

// mean is fallback until an instance has been seen to boot.
func (b *bootTimes) mean(fallback time.Duration) time.Duration {
	if b.count == 0 {
		return fallback
	}
	return (b.sum / time.Duration(b.count)).Round(time.Second)
}
