package forecast

import (
	"time"

	"github.com/tideline/tideline/schemas"
)

// seedSeconds is how much of the end of a seed is used.
const seedSeconds = 3 * week * 60

// FromSeed is a model that has lived through the last three weeks of a seed.
// Each total is the load from its own time until the next one's.
func FromSeed(seed *schemas.Seed, terms Terms) *Model {
	m := new(Model)
	if seed.StepSec <= 0 || seed.StepSec > seedSeconds {
		return m
	}
	step := int64(seed.StepSec)
	for i := max(0, len(seed.Totals)-seedSeconds/seed.StepSec); i < len(seed.Totals); i++ {
		start := seed.StartUnix + int64(i)*step
		for done := int64(0); done < step; done += 60 {
			seconds := min(step-done, 60)
			m.Observe(Observation{End: time.Unix(start+done+seconds, 0), Seconds: int(seconds), Load: seed.Totals[i]}, terms)
		}
	}
	return m
}
