package cron

import "time"

// direction is the sign of a search through time.
type direction int64

const (
	forwards  direction = 1
	backwards direction = -1
)

// Next is the first start after t, in zone. It is false if none lies ahead.
func (e *Expression) Next(t time.Time, zone *time.Location) (time.Time, bool) {
	return e.search(t.Unix()+1, zone, forwards)
}

// Previous is the last start at or before t, in zone. It is false if there was none.
func (e *Expression) Previous(t time.Time, zone *time.Location) (time.Time, bool) {
	return e.search(t.Unix(), zone, backwards)
}

// search finds the start nearest to from, which may be from itself. Around a
// change of the clock, starts do not fire in the order of their readings (02:30
// may come after 03:15), so it tries every reading that could be the nearest.
func (e *Expression) search(from int64, zone *time.Location, dir direction) (time.Time, bool) {
	sign := int64(dir)
	// readings bounds the clock readings whose start could fire at an instant.
	readings := func(instant int64) (near, far int64) {
		before, after := offsetsAround(zone, instant)
		return instant + sign*min(sign*before, sign*after), instant + sign*max(sign*before, sign*after)
	}
	var best, limit int64
	found := false
	for reading, _ := readings(from); !found || sign*reading <= sign*limit; reading += sign {
		var ok bool
		if reading, ok = e.match(reading, dir); !ok {
			break
		}
		if at := instantOf(zone, reading); sign*at >= sign*from && (!found || sign*at < sign*best) {
			best, found = at, true
			_, limit = readings(at)
		}
	}
	if !found {
		return time.Time{}, false
	}
	return time.Unix(best, 0).In(zone), true
}

// longestWait is the most years between two matching days: February 29 skips 2100.
const longestWait = 8

// match finds the nearest clock reading that the expression names, from reading on.
func (e *Expression) match(reading int64, dir direction) (int64, bool) {
	if dir == forwards {
		reading += minute - 1
	}
	t := time.Unix(reading, 0).UTC().Truncate(time.Minute)
	low, high := firstYear, lastYear
	if e.anyYear {
		low, high = t.Year()-longestWait, t.Year()+longestWait
	}
	for {
		year, month, date := t.Date()
		// The period around t, from start to end, in which nothing matches.
		var start, end time.Time
		switch {
		case dir == forwards && year > high, dir == backwards && year < low:
			return 0, false
		case year < low || year > high || !e.anyYear && !e.years.has(year-firstYear):
			start = time.Date(year, time.January, 1, 0, 0, 0, 0, time.UTC)
			end = start.AddDate(1, 0, 0)
		case !e.months.has(int(month)):
			start = time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
			end = start.AddDate(0, 1, 0)
		case !e.matchesDay(date, t.Weekday()):
			start, end = periodAround(t, 24*time.Hour)
		case !e.hours.has(t.Hour()):
			start, end = periodAround(t, time.Hour)
		case !e.minutes.has(t.Minute()):
			start, end = periodAround(t, time.Minute)
		default:
			return t.Unix(), true
		}
		if t = end; dir == backwards {
			t = start.Add(-time.Minute)
		}
	}
}

func periodAround(t time.Time, length time.Duration) (start, end time.Time) {
	start = t.Truncate(length)
	return start, start.Add(length)
}

func (e *Expression) matchesDay(date int, weekday time.Weekday) bool {
	if e.eitherDay {
		return e.days.has(date) || e.weekdays.has(int(weekday))
	}
	return e.days.has(date) && e.weekdays.has(int(weekday))
}
