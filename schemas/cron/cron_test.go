package cron

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestStarts(t *testing.T) {
	const newYork = "America/New_York"
	for _, c := range []struct{ rule, cron, zone, from, want string }{
		{"weekdays", "30 8 * * mon-FRI *", "", "2027-01-08T08:30:00Z", "2027-01-11T08:30:00Z 2027-01-12T08:30:00Z"},
		{"steps carry nothing over", "0 */7 * * *", "", "2027-01-01T15:00:00Z", "2027-01-01T21:00:00Z 2027-01-02T00:00:00Z"},
		{"steps count from the first value", "0 0 1 */3 *", "", "2027-01-02T00:00:00Z", "2027-04-01T00:00:00Z 2027-07-01T00:00:00Z"},
		{"a stepped range and a list", "10-30/15,59 0 * * *", "", "2027-01-01T00:00:00Z", "2027-01-01T00:10:00Z 2027-01-01T00:25:00Z 2027-01-01T00:59:00Z"},
		{"a range may end on Sunday", "0 0 * * Sat-Sun", "", "2027-01-01T00:00:00Z", "2027-01-02T00:00:00Z 2027-01-03T00:00:00Z 2027-01-09T00:00:00Z"},
		{"7 is Sunday", "0 0 * * 7", "", "2027-01-01T00:00:00Z", "2027-01-03T00:00:00Z"},
		{"either day field", "0 0 5 * Mon", "", "2027-01-01T00:00:00Z", "2027-01-04T00:00:00Z 2027-01-05T00:00:00Z 2027-01-11T00:00:00Z"},
		{"a stepped day field is restricted", "0 0 */20 * Mon", "", "2027-01-17T00:00:00Z", "2027-01-18T00:00:00Z 2027-01-21T00:00:00Z"},
		{"a missing day is skipped", "0 0 31 * *", "", "2027-02-01T00:00:00Z", "2027-03-31T00:00:00Z 2027-05-31T00:00:00Z"},
		{"2100 is no leap year", "0 0 29 2 *", "", "2093-01-01T00:00:00Z", "2096-02-29T00:00:00Z 2104-02-29T00:00:00Z"},
		{"once", "0 6 9 Nov * 2031", newYork, "1990-01-01T00:00:00Z", "2031-11-09T06:00:00-05:00 none"},
		{"never", "0 0 30 2 *", newYork, "2027-01-01T00:00:00Z", "none"},
		{"never in any year", "0 0 30 2 * 2000-2099", newYork, "2027-01-01T00:00:00Z", "none"},
		{"a skipped start moves later", "30 2 * * *", newYork, "2027-03-13T12:00:00Z", "2027-03-14T03:30:00-04:00 2027-03-15T02:30:00-04:00"},
		{"a moved start fires once", "30 2,3 * * *", newYork, "2027-03-13T12:00:00Z", "2027-03-14T03:30:00-04:00 2027-03-15T02:30:00-04:00"},
		{"a repeated start fires first", "30 1 * * *", newYork, "2027-11-06T12:00:00Z", "2027-11-07T01:30:00-04:00 2027-11-08T01:30:00-05:00"},
		{"east of Greenwich too", "30 2 * * *", "Europe/Berlin", "2027-10-30T12:00:00Z", "2027-10-31T02:30:00+02:00 2027-11-01T02:30:00+01:00"},
		{"a skipped day", "0 9 30 12 *", "Pacific/Apia", "2011-06-01T00:00:00Z", "2011-12-31T09:00:00+14:00"},
	} {
		e, zone, at := must(Parse(c.cron)), must(Zone(c.zone)), must(time.Parse(time.RFC3339, c.from))
		for i, want := range strings.Fields(c.want) {
			next, ok := e.Next(at, zone)
			if want == "none" {
				assert.False(t, ok, c.rule)
				break
			}
			assert.Equal(t, want, next.Format(time.RFC3339), c.rule)
			if previous, _ := e.Previous(next.Add(-time.Nanosecond), zone); i > 0 {
				assert.Equal(t, at, previous, c.rule)
			}
			at = next
		}
	}
}

func TestErrorsNameTheField(t *testing.T) {
	for text, want := range map[string]string{
		"": "found 0", "@daily": "found 1", "* * * * * * *": "found 7",
		"60 * * * *": `minute "60": allowed are *, or values, ranges and lists of 0-59`,
		"* 24 * * *": "hour", "* * 0 * *": "day of month", "* * L * *": "day of month", "* * * 13 *": "month", "* * * * 8": "day of week",
		"0 0 9 * * Mon": "no field for seconds", "* * * * * 2100": "2000-2099", "1, * * * *": "minute", "+1 * * * *": "minute",
		"* * * * 0-7": "Sunday to Sunday", "* * * * Sun-Sun": "Sunday to Sunday", "* * * * Fri-Mon": "backwards", "* 22-2 * * *": "backwards",
		"*/0 * * * *": "a step must be", "5/10 * * * *": "such as 5-59/10", strings.Repeat("1,", 600): "longer than",
	} {
		_, err := Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestOnlyIANANamesAreZones(t *testing.T) {
	for _, name := range []string{"Local", "localtime", "posixrules", "right/UTC", "../UTC", "/etc/localtime", "Asia", "asia/tokyo", "+09:00"} {
		_, err := Zone(name)
		assert.ErrorContains(t, err, "unknown time zone", name)
	}
	for _, name := range []string{"", "utc", "Etc/GMT+9", "America/Argentina/La_Rioja", "America/Port-au-Prince"} {
		_, err := Zone(name)
		assert.NoError(t, err)
	}
}

// naiveStarts watches a wall clock minute by minute. It fires on a reading the
// first time it sees it, and when the clock jumps ahead it fires each reading
// that it missed as long after the jump as that reading was into the gap.
func naiveStarts(zone *time.Location, from, to time.Time, matches func(reading time.Time) bool) (starts []int64) {
	var highest time.Time
	for at := from; at.Before(to); at = at.Add(time.Minute) {
		local := at.In(zone)
		reading := time.Date(local.Year(), local.Month(), local.Day(), local.Hour(), local.Minute(), 0, 0, time.UTC)
		if highest.IsZero() {
			highest = reading
		}
		for fires := at; highest.Before(reading); fires = fires.Add(time.Minute) {
			if highest = highest.Add(time.Minute); highest.Equal(reading) {
				fires = at
			}
			if matches(highest) {
				starts = append(starts, fires.Unix())
			}
		}
	}
	slices.Sort(starts)
	return slices.Compact(starts)
}

// randomField makes a field's text and, apart from the parser, the test for its values.
func randomField(random *rand.Rand, low, high int) (string, func(int) bool) {
	a, step := low+random.IntN(high-low), 1+random.IntN(7)
	b := a + 1 + random.IntN(high-a)
	switch random.IntN(5) {
	case 0:
		return fmt.Sprintf("%d,%d", a, b), func(v int) bool { return v == a || v == b }
	case 1:
		return fmt.Sprintf("%d-%d/%d", a, b, step), func(v int) bool { return v >= a && v <= b && (v-a)%step == 0 }
	case 2:
		return fmt.Sprintf("*/%d", step), func(v int) bool { return (v-low)%step == 0 }
	}
	return "*", func(int) bool { return true }
}

func TestAgreesWithAMinuteByMinuteClock(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, change := range []string{
		"UTC 2028-02-29", "Asia/Kathmandu 2028-12-31", "America/New_York 2027-03-14", "America/New_York 2027-11-07",
		"Europe/Berlin 2040-03-25", "Europe/Dublin 2027-10-31", "Australia/Lord_Howe 2027-04-04", "Australia/Lord_Howe 2027-10-03",
		"America/Havana 2027-11-07", "America/Santiago 2027-09-05", "Antarctica/Troll 2027-03-28", "Pacific/Apia 2011-12-30",
	} {
		name, date, _ := strings.Cut(change, " ")
		zone, middle := must(Zone(name)), must(time.Parse(time.DateOnly, date))
		for range 25 {
			minutes, minute := randomField(random, 0, 59)
			hours, hour := randomField(random, 0, 23)
			days, day := randomField(random, 1, 31)
			weekdays, weekday := randomField(random, 0, 6)
			text := strings.Join([]string{minutes, hours, days, "*", weekdays}, " ")
			starts := naiveStarts(zone, middle.AddDate(0, 0, -2), middle.AddDate(0, 0, 3), func(r time.Time) bool {
				byDate, byName := day(r.Day()), weekday(int(r.Weekday()))
				return minute(r.Minute()) && hour(r.Hour()) && (byDate && byName || days != "*" && weekdays != "*" && (byDate || byName))
			})
			e := must(Parse(text))
			for i := 1; i < len(starts); i += 1 + random.IntN(1+len(starts)/100) {
				between := time.Unix(starts[i-1]+random.Int64N(starts[i]-starts[i-1]), random.Int64N(2)*999_999_999)
				next, _ := e.Next(between, zone)
				previous, _ := e.Previous(between, zone)
				require.Equal(t, starts[i-1:i+1], []int64{previous.Unix(), next.Unix()}, "%s at %s", text, between.In(zone))
			}
		}
	}
}

func FuzzStartsLieOnBothSides(f *testing.F) {
	for _, text := range []string{"30 2 * * *", "*/5 1-3 1,15 Jan-Nov/2 Mon-Sun 2020-2040", "0 0 30 2 *"} {
		f.Add(text, uint32(1805005800))
	}
	zone := must(Zone("America/New_York"))
	f.Fuzz(func(t *testing.T, text string, seconds uint32) {
		e, err := Parse(text)
		if err != nil {
			return
		}
		at := time.Unix(int64(seconds), 0)
		previous, had := e.Previous(at, zone)
		require.False(t, had && previous.After(at))
		if next, ok := e.Next(at, zone); ok {
			require.True(t, next.After(at))
			same, _ := e.Previous(next, zone)
			require.Equal(t, next, same)
			before, _ := e.Previous(next.Add(-time.Second), zone)
			require.Equal(t, previous, before)
		}
	})
}

func BenchmarkNeverFires(b *testing.B) {
	e, now := must(Parse("0 0 30 2 * 2000-2099")), time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for b.Loop() {
		e.Next(now, time.UTC)
	}
}
