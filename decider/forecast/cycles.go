package forecast

const (
	// slotMinutes is the resolution of the daily cycle.
	slotMinutes = 5
	daySlots    = day / slotMinutes
	weekSlots   = week / hour

	// daysRemembered and hoursRemembered are the memories of the daily and hourly cycles.
	daysRemembered  = 5
	hoursRemembered = 24

	// surprise is the factor beyond which load is not believed until it comes again.
	surprise = 1.5
	// leap is the most by which one minute may raise the highest load known.
	leap = 3
	// firstWeekLimit caps what a single week may say about an hour of the week.
	firstWeekLimit = 2
)

// cycles is the load that is usual at each time of the hour, day and week. It
// runs on UTC: a change of the users' clocks is learnt like any other change.
type cycles struct {
	// Hourly is how far each minute of the hour lies above the hour's average.
	Hourly [hour]float32
	// HourlyNow is what Hourly said of the latest minute before it came.
	HourlyNow float64
	// Daily is the busiest minute of each slot, and Yesterday its latest value.
	Daily, Yesterday [daySlots]short
	// Weekly is each hour's load over the daily cycle's, in the last three weeks, newest first.
	Weekly [weekSlots][3]short

	// SlotPeak belongs to the slot, and the sums to the hour, that is being filled.
	SlotPeak, HourLoad, HourUsual float64
}

// at is the load that the daily cycle expects at a minute, alone and corrected
// for the day of the week.
func (c *cycles) at(minute int64) (daily, weekly float64, known bool) {
	usual := c.Daily[slot(minute, slotMinutes, daySlots)]
	weeks := &c.Weekly[slot(minute, hour, weekSlots)]
	a, b, oldest := weeks[0].value(), weeks[1].value(), weeks[2].value()
	ratio := 1.0
	switch {
	case weeks[2] != unseen:
		ratio = max(min(a, b), min(max(a, b), oldest)) // the median
	case weeks[1] != unseen:
		ratio = min(a, b)
	case weeks[0] != unseen:
		ratio = min(a, firstWeekLimit)
	}
	return usual.value(), mul(usual.value(), ratio), usual != unseen
}

// hourly is how far a minute usually lies above the average of its hour.
func (c *cycles) hourly(minute int64) float64 { return float64(c.Hourly[slot(minute, 1, hour)]) }

// learn takes in a minute's load. The minute before it was previous, and
// history is how many there have been.
func (c *cycles) learn(minute, previous, history int64, load, aboveHour float64) {
	if history > 1 {
		if minute/slotMinutes != previous/slotMinutes {
			c.closeSlot(previous, history)
		}
		if minute/hour != previous/hour {
			c.closeHour(previous)
		}
	}
	c.SlotPeak = max(c.SlotPeak, load)
	if usual, _, known := c.at(minute); known {
		c.HourLoad += load
		c.HourUsual += usual
	}
	hours := float64(min(history/hour+1, hoursRemembered))
	c.HourlyNow = c.hourly(minute)
	c.Hourly[slot(minute, 1, hour)] = float32(toward(c.HourlyNow, aboveHour, hours))
}

// closeSlot moves the daily cycle towards today. A surprise counts only as far
// as yesterday bears it out, so that neither an outage nor a freak day leaves
// much of a mark, while a lasting change is followed from its second day.
func (c *cycles) closeSlot(minute, history int64) {
	i := slot(minute, slotMinutes, daySlots)
	next := c.SlotPeak
	if c.Daily[i] != unseen {
		usual, yesterday := c.Daily[i].value(), c.Yesterday[i].value()
		believed := min(max(next, min(yesterday, usual/surprise)), max(yesterday, mul(usual, surprise)))
		next = toward(usual, believed, float64(min(history/day+1, daysRemembered)))
	}
	c.Daily[i], c.Yesterday[i], c.SlotPeak = seen(next), seen(c.SlotPeak), 0
}

func (c *cycles) closeHour(minute int64) {
	if c.HourUsual > 0 {
		weeks := &c.Weekly[slot(minute, hour, weekSlots)]
		// An hour that is busy on one day alone stands at most seven times above the days' average.
		*weeks = [3]short{seen(min(c.HourLoad/c.HourUsual, week/day)), weeks[0], weeks[1]}
	}
	c.HourLoad, c.HourUsual = 0, 0
}

// peaks is the highest load of each of the last days that had any data, today
// first. Nine of them let a weekly event meet its predecessor.
type peaks struct {
	Days [9]float32
	// Repeated is the highest load that was reached on two days which are not
	// neighbours, since one freak day may straddle midnight.
	Repeated float64
}

func (p *peaks) learn(minute, previous int64, peak float64) {
	if minute/day != previous/day {
		copy(p.Days[1:], p.Days[:])
		p.Days[0] = 0
	} else if float32(peak) <= p.Days[0] {
		return
	}
	p.Days[0] = float32(peak)
	var repeated, later float32
	for i := 2; i < len(p.Days); i++ {
		later = max(later, p.Days[i-2])
		repeated = max(repeated, min(later, p.Days[i]))
	}
	p.Repeated = float64(repeated)
}

// ceiling is the highest load that there is reason to prepare for.
func (p *peaks) ceiling() float64 { return max(p.Repeated, float64(max(p.Days[0], p.Days[1]))) }

// plausible cuts an absurd reading down. A true one comes again, and the limit rises with each.
func (p *peaks) plausible(load float64) float64 {
	if ceiling := p.ceiling(); ceiling > 0 {
		return min(load, mul(ceiling, leap))
	}
	return load
}

// believe cuts a load down to what the long memories may learn from.
func (p *peaks) believe(load float64) float64 {
	if p.Repeated == 0 {
		return load
	}
	return min(load, mul(p.Repeated, surprise))
}
