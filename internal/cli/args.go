package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tideline/tideline/internal/api"
)

// groupArgs accepts from least to most arguments, of which the first is a group's name.
func groupArgs(least, most int) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return errors.New("an argument is missing")
		case len(args) > most:
			return fmt.Errorf("the argument %.80q is one too many", args[most])
		case len(args) > 0:
			return api.CheckName(args[0])
		}
		return nil
	}
}

// explainNegative is a FlagErrorFunc for a command that takes a number, as a negative one looks like a flag.
func explainNegative(_ *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		if _, notNumber := strconv.ParseFloat(unknown.GetSpecifiedShortnames(), 64); notNumber == nil {
			return fmt.Errorf("-%s is negative; the number must be 0 or more", unknown.GetSpecifiedShortnames())
		}
	}
	return err
}

// completeGroup is a ValidArgsFunction for a command whose first argument is a group.
func (a *app) completeGroup(cmd *cobra.Command, args []string, prefix string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	if client, err := a.client(cmd.Context()); err == nil {
		groups, _ := client.List(cmd.Context()) // with no answer there is nothing to offer
		for _, g := range groups {
			if strings.HasPrefix(g.Name, prefix) {
				names = append(names, g.Name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// open opens a file, or stdin for "-".
func (a *app) open(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(a.stdin), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, invalidf("%v", err)
	}
	return file, nil
}

// A durationFlag is a time that is not negative, such as 90s, 1h30m or 7d.
type durationFlag time.Duration

func (*durationFlag) Type() string { return "duration" }

func (d *durationFlag) String() string {
	if *d == 0 {
		return "0"
	}
	return model.Duration(*d).String()
}

func (d *durationFlag) Set(text string) error {
	parsed, err := time.ParseDuration(text)
	if err != nil {
		var long model.Duration // it has days and weeks
		long, err = model.ParseDuration(text)
		parsed = time.Duration(long)
	}
	if err != nil || parsed < 0 {
		return errors.New("it is a time with a unit, such as 90s, 15m, 1h30m or 7d")
	}
	*d = durationFlag(parsed)
	return nil
}

// seconds rounds up, so that a short time does not become none.
func (d durationFlag) seconds() int {
	return int((time.Duration(d)-1)/time.Second) + min(1, int(d))
}

// A timeFlag is a moment, or how long ago it was. It is the zero time until set.
type timeFlag struct{ time.Time }

func (*timeFlag) Type() string { return "time" }

func (t *timeFlag) String() string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339)
}

func (t *timeFlag) Set(text string) (err error) {
	t.Time, err = parseTime(text, time.Now())
	return err
}

// parseTime reads a time without a zone in that of now. A time of day is the last such.
func parseTime(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	var ago durationFlag
	if ago.Set(strings.TrimPrefix(strings.TrimSuffix(text, " ago"), "-")) == nil {
		return now.Add(-time.Duration(ago)), nil
	}
	text = strings.Replace(strings.ToUpper(text), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return t, nil
		}
	}
	for _, layout := range []string{time.TimeOnly, "15:04"} {
		if clock, err := time.Parse(layout, text); err == nil {
			t := time.Date(now.Year(), now.Month(), now.Day(), clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), now.Location())
			if t.After(now) {
				t = t.AddDate(0, 0, -1)
			}
			return t, nil
		}
	}
	return time.Time{}, errors.New(`it is how long ago (15m, 2h, 7d), a time of day (14:30), "2027-01-02 14:30" or RFC 3339`)
}
