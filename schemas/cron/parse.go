// Package cron reads the cron expressions of scaling schedules and finds their
// starts in a time zone.
//
// An expression has five or six fields: minute, hour, day of month, month, day
// of week and an optional year. Each takes *, values, ranges a-b, lists a,b and
// steps */n and a-b/n. If neither day field is *, a day matches when either does.
//
// Starts follow the local clock. One in an interval that the clock skips moves
// later by the skip, and one in an interval that it repeats fires the first time only.
package cron

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxLength is above that of an expression that lists every value of every field.
const maxLength = 1024

// Expression is a parsed cron expression.
type Expression struct {
	minutes, hours, days, months, weekdays, years set
	// eitherDay is set when both day fields are restricted.
	eitherDay bool
	anyYear   bool
}

// set holds values from 0 to 127.
type set [2]uint64

func (s *set) add(value int) { s[value/64] |= 1 << (value % 64) }

func (s *set) has(value int) bool { return s[value/64]&(1<<(value%64)) != 0 }

type field struct {
	name      string
	low, high int
	// names stand for the values from low up.
	names   []string
	allowed string
	// Values are stored modulo period, which makes 7 Sunday and 2030 year 30.
	period int
}

const (
	firstYear, lastYear = 2000, 2099
	week                = 7
)

var fields = [...]field{
	{"minute", 0, 59, nil, "0-59", 60},
	{"hour", 0, 23, nil, "0-23", 24},
	{"day of month", 1, 31, nil, "1-31", 32},
	{"month", 1, 12, strings.Fields("jan feb mar apr may jun jul aug sep oct nov dec"), "1-12 or Jan-Dec", 13},
	{"day of week", 0, 7, strings.Fields("sun mon tue wed thu fri sat"), "0-7 or Sun-Sat", week},
	{"year", firstYear, lastYear, nil, "2000-2099 (there is no field for seconds)", 100},
}

// Parse reads an expression. Its error names the field and what that allows.
func Parse(text string) (*Expression, error) {
	if len(text) > maxLength {
		return nil, fmt.Errorf("it is longer than %d characters", maxLength)
	}
	words := strings.Fields(text)
	if len(words) != 5 && len(words) != 6 {
		return nil, fmt.Errorf("expected 5 or 6 fields (minute, hour, day of month, month, day of week, optional year) but found %d", len(words))
	}
	e := &Expression{eitherDay: words[2] != "*" && words[4] != "*", anyYear: len(words) == 5 || words[5] == "*"}
	sets := []*set{&e.minutes, &e.hours, &e.days, &e.months, &e.weekdays, &e.years}
	for i, word := range words {
		for item := range strings.SplitSeq(word, ",") {
			if err := fields[i].add(sets[i], item); err != nil {
				return nil, fmt.Errorf("%s %.40q: %w", fields[i].name, word, err)
			}
		}
	}
	return e, nil
}

func (f field) add(to *set, item string) error {
	span, stepText, stepped := strings.Cut(item, "/")
	first, last, err := f.span(span)
	if err != nil {
		return err
	}
	step := uint64(1)
	if stepped {
		if step, err = strconv.ParseUint(stepText, 10, 16); err != nil || step == 0 {
			return errors.New("a step must be a whole number from 1 up")
		}
		if span != "*" && !strings.Contains(span, "-") {
			return fmt.Errorf("a step needs * or a range before it, such as %d-%d/%d", first, f.high, step)
		}
	}
	for value := first; value <= last; value += int(step) {
		to.add(value % f.period)
	}
	return nil
}

func (f field) span(text string) (first, last int, err error) {
	if text == "*" {
		return f.low, f.high, nil
	}
	from, to, isRange := strings.Cut(text, "-")
	if first, err = f.value(from); err != nil || !isRange {
		return first, first, err
	}
	if last, err = f.value(to); err != nil {
		return 0, 0, err
	}
	if f.period == week && first%week == 0 && last%week == 0 {
		return 0, 0, errors.New("a range from Sunday to Sunday is ambiguous; write Sun, or * for every day")
	}
	if strings.EqualFold(to, "sun") {
		last = week
	}
	if last < first {
		return 0, 0, errors.New("a range may not run backwards; write it as two, with a comma between them")
	}
	return first, last, nil
}

func (f field) value(text string) (int, error) {
	if i := slices.Index(f.names, strings.ToLower(text)); i >= 0 {
		return f.low + i, nil
	}
	value, err := strconv.ParseUint(text, 10, 16)
	if err != nil || int(value) < f.low || int(value) > f.high {
		return 0, fmt.Errorf("allowed are *, or values, ranges and lists of %s", f.allowed)
	}
	return int(value), nil
}
