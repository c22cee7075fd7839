package cron

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // for hosts without zone files
)

// zonePattern keeps out the files of a zoneinfo folder that are no IANA zone,
// such as localtime and right/UTC, which would differ from host to host.
var zonePattern = regexp.MustCompile(`^[A-Z][\w+-]*(/[A-Z][\w+-]*){0,2}$`)

// zones saves reading a zone's file at every evaluation. It holds only zones that exist.
var zones sync.Map

// Zone finds a time zone by its IANA name. The empty name is UTC.
func Zone(name string) (*time.Location, error) {
	if name == "" || strings.EqualFold(name, "UTC") {
		return time.UTC, nil
	}
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	if zonePattern.MatchString(name) && name != "Local" {
		if zone, err := time.LoadLocation(name); err == nil {
			zones.Store(name, zone)
			return zone, nil
		}
	}
	return nil, fmt.Errorf("unknown time zone %.60q; give an IANA name in its exact letter case, such as America/New_York or UTC", name)
}

// Times below are seconds. An instant counts them from the Unix epoch; a clock
// reading counts them as if the local clock showed UTC.
const (
	minute = 60
	day    = 24 * 60 * minute
)

func offset(zone *time.Location, instant int64) int64 {
	_, seconds := time.Unix(instant, 0).In(zone).Zone()
	return int64(seconds)
}

// offsetsAround gives the offsets a day before and a day after t. No zone
// changes its clock twice in between, or by more than a day.
func offsetsAround(zone *time.Location, t int64) (before, after int64) {
	return offset(zone, t-day), offset(zone, t+day)
}

// instantOf is when a start at a clock reading fires. The offset from before a
// change gives both the first of two repeats and the shift past a skip.
func instantOf(zone *time.Location, reading int64) int64 {
	before, after := offsetsAround(zone, reading)
	if before != after && offset(zone, reading-before) != before && offset(zone, reading-after) == after {
		return reading - after
	}
	return reading - before
}
