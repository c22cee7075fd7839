package trace

import (
	"cmp"
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	errNotTime  = errors.New("is not a date and time, or seconds or milliseconds since 1970")
	errRounded  = errors.New("has lost its last digits to a spreadsheet: export the column again, formatted as a whole number or a date")
	errZoneName = errors.New("names a time zone by letters, which several zones share: give --time-zone, such as Europe/Berlin")
)

// A layout is a date, a clock and an offset. The common ones fit a cell as it
// is, which is much quicker than to normalize it.
var (
	plainDates = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2.1.2006", "2.1.06", "2006年1月2日",
		"2 Jan 2006", "2-Jan-2006", "2-Jan-06", "2/Jan/2006", "2 January 2006", "2. January 2006", "Jan 2 2006", "January 2 2006",
	}
	numericDates = map[string][]string{
		"dmy": {"2/1/2006", "2-1-2006", "2/1/06", "2-1-06"},
		"mdy": {"1/2/2006", "1-2-2006", "1/2/06", "1-2-06", "1.2.2006", "1.2.06"},
		"ymd": {"06/1/2", "06-1-2", "06.1.2"},
	}
	clocks = []string{
		" 15:04:05", "T15:04:05", ", 15:04:05", " 15:04", " 3:04:05 PM", ", 3:04:05 PM", " 3:04:05 pm", ", 3:04:05 pm", " 3:04 PM", " 3 PM",
		":15:04:05", " 15.04.05", " 15.04", " 150405", "150405", "",
	}
	offsets = []string{"", " Z07:00", " Z0700", " Z07", "Z07:00", "Z0700", "Z07"}

	weekday     = regexp.MustCompile(`^(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,?$`)
	ordinal     = regexp.MustCompile(`^(\d\d?)(?:ST|ND|RD|TH)$`)
	offset      = regexp.MustCompile(`^(?:(?:GMT|UTC)?([-+]\d\d(?::?\d\d)?)|Z|UTC|GMT)$`)
	compactDate = regexp.MustCompile(`^(?:19|20)\d{6}(?:\d{6})?$`)
	zoneName    = regexp.MustCompile(`^[A-Z]{3,5}$`)
)

// normalize brings the many spellings of a time down to the layouts above. It
// says also whether it dropped the name of a zone.
func normalize(cell string) (_ string, named bool) {
	var words []string
	afterClock := false
	for word := range strings.FieldsSeq(strings.ToUpper(cell)) {
		word = strings.TrimSuffix(word, ",")
		if word == "" || word == "@" || word == "AT" || len(words) == 0 && weekday.MatchString(word) {
			continue
		}
		if i := strings.IndexByte(word, 'T'); i > 0 && i+1 < len(word) && isDigit(word[i-1]) && isDigit(word[i+1]) {
			words, word, afterClock = append(words, word[:i]), word[i+1:], true
		}
		if afterClock = afterClock || strings.Contains(word, ":"); !afterClock {
			if isDigit(word[0]) && !isDigit(word[len(word)-1]) {
				word = ordinal.ReplaceAllString(word, "$1")
			}
			words = append(words, word)
			continue
		}
		// What follows the digits of a clock is a word of its own, even with no space between.
		rest := strings.TrimLeft(word, "0123456789:.,")
		if strings.HasPrefix(rest, "/") {
			rest = ""
		}
		if digits := word[:len(word)-len(rest)]; digits != "" {
			words = append(words, digits)
		}
		if rest == "" {
			continue
		} else if parts := offset.FindStringSubmatch(rest); parts != nil {
			return strings.Join(append(words, cmp.Or(parts[1], "Z")), " "), false
		} else if zoneName.MatchString(rest) {
			named = true
		} else {
			words = append(words, rest)
		}
	}
	return strings.Join(words, " "), named
}

// clock reads the times of one column, row after row.
type clock struct {
	zone *time.Location
	// order is a key of numericDates, or "" while it is not known.
	order string
	// serial allows a spreadsheet's count of days.
	serial bool
	// layout is that of the last cell, and most likely that of the next.
	layout string
	// untidy says that a cell has needed normalize.
	untidy bool
	// last and step are the previous time and the way to it, in milliseconds.
	last, step int64
	// assumedUTC says that a time had neither an offset nor a zone.
	assumedUTC bool
}

// read returns milliseconds since 1970.
func (c *clock) read(cell string) (int64, error) {
	at, err := c.parse(cell)
	if err == nil {
		c.last, c.step = at, at-c.last
	}
	return at, err
}

func (c *clock) parse(cell string) (int64, error) {
	if c.layout != "" {
		if t, err := time.Parse(c.layout, cell); err == nil {
			return c.place(t), nil
		}
	}
	if len(cell) > 80 {
		return 0, errNotTime
	}
	if count, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64); err == nil {
		if at, err := c.fromCount(cell, count); !errors.Is(err, errNotTime) || !compactDate.MatchString(cell) {
			return at, err
		}
	}
	if t, err := time.Parse(time.RFC3339, cell); err == nil {
		c.layout = time.RFC3339 // the one that the library has a quick path for
		return t.UnixMilli(), nil
	}
	if !c.untidy {
		if t, err := c.spelt(cell); err == nil {
			return c.place(t), nil
		}
	}
	cell, named := normalize(cell)
	t, err := c.spelt(cell)
	if named && c.zone == nil && !errors.Is(err, errNotTime) {
		return 0, errZoneName
	} else if err != nil {
		return 0, err
	}
	c.untidy = true
	return c.place(t), nil
}

func (c *clock) spelt(cell string) (time.Time, error) {
	if t, err := time.Parse(c.layout, cell); err == nil && c.layout != "" {
		return t, nil
	}
	if t, layout := search(cell, slices.Concat(numericDates[c.order], plainDates)); layout != "" {
		c.layout = layout
		return t, nil
	}
	if _, layout := search(cell, slices.Concat(numericDates["dmy"], numericDates["mdy"])); layout != "" && c.order == "" {
		return time.Time{}, errAmbiguous
	}
	return time.Time{}, errNotTime
}

// search returns the first layout that fits, or "".
func search(cell string, dates []string) (time.Time, string) {
	for _, date := range dates {
		// Most dates fail on their own part, which spares trying every clock with them.
		var failure *time.ParseError
		if _, err := time.Parse(date, cell); errors.As(err, &failure) && !strings.Contains(failure.Message, "extra text") {
			continue
		}
		for _, clock := range clocks {
			for _, offset := range offsets {
				if clock == "" && offset != "" {
					break // in 2025-03-14-15, 15 is no offset
				}
				if t, err := time.Parse(date+clock+offset, cell); err == nil && t.Year() >= 1970 && t.Year() < 2200 {
					return t, date + clock + offset
				}
			}
		}
	}
	return time.Time{}, ""
}

// fromCount tells the unit of a count from its size: it must give a year from 1990 to 2100.
func (c *clock) fromCount(cell string, count float64) (int64, error) {
	const earliest, latest = 631_152_000, 4_102_444_800
	for _, perSecond := range []float64{1, 1e3, 1e6, 1e9} {
		if seconds := count / perSecond; seconds >= earliest && seconds < latest {
			if strings.IndexAny(cell, "eE") > 0 && len(cell) < len("1.70000000E+9") {
				return 0, errRounded
			}
			return int64(math.Round(seconds * 1000)), nil
		}
	}
	const serialOf1970 = 25569
	if seconds := (count - serialOf1970) * day.Seconds(); c.serial && seconds >= earliest && seconds < latest {
		return c.local(time.Unix(int64(math.Round(seconds)), 0)), nil
	}
	return 0, errNotTime
}

// place takes a time that was parsed with c.layout.
func (c *clock) place(t time.Time) int64 {
	if strings.Contains(c.layout, "Z07") {
		return t.UnixMilli()
	}
	return c.local(t)
}

// local reads the digits of a UTC time as a time in the zone. In the hour that
// clocks repeat, it is the reading that goes on best from the rows before.
func (c *clock) local(digits time.Time) int64 {
	if c.zone == nil {
		c.assumedUTC = true
		return digits.UnixMilli()
	}
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(c.zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before, after := offsetAt(digits.Add(-day)), offsetAt(digits.Add(day))
	first, second := digits.Add(-before), digits.Add(-after)
	if before == after || offsetAt(second) != after {
		return first.UnixMilli()
	}
	expected := time.UnixMilli(c.last + c.step)
	if offsetAt(first) != before || c.step != c.last && second.Sub(expected).Abs() < first.Sub(expected).Abs() {
		return second.UnixMilli()
	}
	return first.UnixMilli()
}
