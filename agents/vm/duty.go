package vm

import (
	"math"
	"time"
)

const (
	// askPeriod is how long after asking about a drain an application is
	// expected to ask again, and so how long a notice waits to be fetched.
	askPeriod = 30 * time.Second
	// answerPeriod is how long an application that has fetched the notice has to say busy.
	answerPeriod = 10 * time.Second
)

// Status is the answer to every call of the local API.
type Status struct {
	// Draining says that the instance will be removed by Deadline, which is DrainSec away.
	Draining bool      `json:"draining"`
	Deadline time.Time `json:"deadline,omitzero"`
	DrainSec int       `json:"drainSec"`
	// Busy is what the application last said.
	Busy bool `json:"busy"`
	// ProtectSec is what remains of the lease.
	ProtectSec int `json:"protectSec"`
}

// claims are what the application has said. They outlive a restart of the agent.
type claims struct {
	Busy      bool      `json:"busy"`
	Protected time.Time `json:"protectedUntil,omitzero"`
}

// duty is the state of the talk between an application and its agent. It has no clock.
type duty struct {
	claims
	draining bool
	deadline time.Time
	// waiters are blocked on the notice now; asked is when one last asked.
	waiters int
	asked   time.Time
	// told says that the notice was fetched. Until held, the application's answer is awaited.
	told bool
	held time.Time
}

func (d *duty) direct(now time.Time, draining bool, left time.Duration) {
	if draining != d.draining {
		d.told, d.held = false, time.Time{}
		if draining && (d.waiters > 0 || now.Sub(d.asked) < askPeriod) {
			d.held = now.Add(askPeriod)
		}
	}
	d.draining, d.deadline = draining, now.Add(left)
}

// ask records that the application is being told whether it drains.
func (d *duty) ask(now time.Time) {
	d.asked = now
	if d.draining && !d.told {
		d.told, d.held = true, now.Add(answerPeriod)
	}
}

// say records busy or idle. Only an application that knows of the drain can answer it.
func (d *duty) say(busy bool) {
	d.Busy = busy
	if d.told {
		d.held = time.Time{}
	}
}

// occupied says whether a drain must go on.
func (d *duty) occupied(now time.Time) bool {
	return d.Busy || now.Before(d.Protected) || now.Before(d.held)
}

func (d *duty) status(now time.Time) Status {
	status := Status{Draining: d.draining, Busy: d.Busy}
	if now.Before(d.Protected) {
		status.ProtectSec = int(math.Ceil(d.Protected.Sub(now).Seconds()))
	}
	if d.draining {
		left := max(d.deadline.Sub(now), 0)
		status.Deadline, status.DrainSec = now.Add(left).UTC().Truncate(time.Second), int(left.Seconds())
	}
	return status
}
