package decider

import (
	"slices"
	"time"

	"github.com/tideline/tideline/schemas"
)

// longestPeriod is the longest that a policy can set for stabilization or a
// scale-in control. History is kept that long, in case a period is raised.
const longestPeriod = time.Hour

// A mark is a size, and the last time that it was reached.
type mark struct {
	Size int             `json:"size"`
	At   schemas.LogTime `json:"at"`
}

// peaks is a sliding maximum. It holds only the marks that nothing later has
// reached, so sizes fall as times rise.
type peaks []mark

func (p *peaks) add(size int, now schemas.LogTime, period time.Duration) {
	marks := *p
	for len(marks) > 0 && marks[len(marks)-1].Size <= size {
		marks = marks[:len(marks)-1]
	}
	if len(marks) > 0 && now.Sub(marks[0].At) > max(period, longestPeriod) {
		marks = slices.Delete(marks, 0, 1)
	}
	*p = append(marks, mark{size, now})
}

// over is the highest mark of the last period, or the zero mark.
func (p peaks) over(period time.Duration, now schemas.LogTime) mark {
	for _, m := range p {
		if now.Sub(m.At) < period {
			return m
		}
	}
	return mark{}
}
