package vm

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWhatProlongsADrain(t *testing.T) {
	at := func(sec int) time.Time { return time.Unix(1e9+int64(sec), 0) }
	drain := func(d *duty) { d.direct(at(0), true, time.Hour) }
	for name, c := range map[string]struct {
		story func(*duty)
		until int
	}{
		"an application that never asked":     {drain, 0},
		"one that asked long ago":             {func(d *duty) { d.ask(at(-30)); drain(d) }, 0},
		"one that polls, until it is overdue": {func(d *duty) { d.ask(at(-29)); drain(d) }, 30},
		"one that waits":                      {func(d *duty) { d.waiters++; drain(d) }, 30},
		"one that was told":                   {func(d *duty) { d.waiters++; drain(d); d.ask(at(1)) }, 11},
		"one that keeps asking":               {func(d *duty) { d.waiters++; drain(d); d.ask(at(1)); d.ask(at(9)) }, 11},
		"a repeated directive":                {func(d *duty) { d.waiters++; drain(d); d.ask(at(1)); drain(d) }, 11},
		"one that answered idle":              {func(d *duty) { d.waiters++; drain(d); d.ask(at(0)); d.say(false) }, 0},
		"idle before it was told":             {func(d *duty) { d.ask(at(-1)); drain(d); d.say(false) }, 30},
		"a drain that was called off":         {func(d *duty) { d.waiters++; drain(d); d.direct(at(0), false, 0) }, 0},
		"a lease":                             {func(d *duty) { d.Protected = at(50); drain(d) }, 50},
		"busy":                                {func(d *duty) { d.say(true); drain(d) }, 100},
	} {
		var d duty
		c.story(&d)
		sec := 0
		for sec < 100 && d.occupied(at(sec)) {
			sec++
		}
		assert.Equal(t, c.until, sec, name)
	}
}
