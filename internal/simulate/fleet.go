package simulate

import (
	"time"

	"github.com/tideline/tideline/schemas"
)

// A cohort is instances that were created in the same second.
type cohort struct {
	count int
	until schemas.LogTime
}

// A phase holds the newest instances of a fleet, oldest first, until each has been through it.
type phase struct {
	cohorts []cohort
	count   int
}

func (p *phase) enter(count int, until schemas.LogTime) {
	if count > 0 {
		p.cohorts, p.count = append(p.cohorts, cohort{count, until}), p.count+count
	}
}

func (p *phase) advance(now schemas.LogTime) {
	for len(p.cohorts) > 0 && p.cohorts[0].until <= now {
		p.count, p.cohorts = p.count-p.cohorts[0].count, p.cohorts[1:]
	}
}

// release lets up to count instances out early, if the oldest cohort is the one that is due at until.
func (p *phase) release(count int, until schemas.LogTime) {
	if count > 0 && len(p.cohorts) > 0 && p.cohorts[0].until == until {
		count = min(count, p.cohorts[0].count)
		p.cohorts[0].count, p.count = p.cohorts[0].count-count, p.count-count
	}
}

func (p *phase) removeNewest(count int) {
	for count > 0 && len(p.cohorts) > 0 {
		newest := &p.cohorts[len(p.cohorts)-1]
		taken := min(count, newest.count)
		newest.count, p.count, count = newest.count-taken, p.count-taken, count-taken
		if newest.count == 0 {
			p.cohorts = p.cohorts[:len(p.cohorts)-1]
		}
	}
}

// A fleet counts instances and has no record of each, so a second costs the same at any size.
type fleet struct {
	size                     int
	booting, initializing    phase
	bootTime, initialization time.Duration
}

func (f *fleet) serving() int { return f.size - f.booting.count }
func (f *fleet) warm() int    { return f.size - f.initializing.count }

func (f *fleet) advance(now schemas.LogTime) {
	f.booting.advance(now)
	f.initializing.advance(now)
}

// resize removes the newest instances first, and so those that still boot.
func (f *fleet) resize(size int, now schemas.LogTime) {
	f.booting.enter(size-f.size, now.Add(f.bootTime))
	f.initializing.enter(size-f.size, now.Add(f.initialization))
	f.booting.removeNewest(f.size - size)
	f.initializing.removeNewest(f.size - size)
	f.size = size
}
