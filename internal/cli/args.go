package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/yamlfile"
)

// takes accepts from least to most arguments. It names a missing one as the command's Use does.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			names := strings.Fields(notPositional.ReplaceAllString(cmd.Use, ""))[1:]
			return fmt.Errorf("%s is missing", names[len(args)])
		case len(args) > most:
			return fmt.Errorf("the argument %.80q is one too many", args[most])
		}
		return nil
	}
}

// notPositional matches, in a command's Use, a flag with its value and the dots of a list.
var notPositional = regexp.MustCompile(` -\S+ \S+|\.\.\.`)

// groupArgs is takes for a command whose first argument is a group's name.
func groupArgs(least, most int) cobra.PositionalArgs {
	return cobra.MatchAll(takes(least, most), func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		return api.CheckName(args[0])
	})
}

// checkRequiredFlags names a missing flag as it is typed, which cobra's own check does not.
func checkRequiredFlags(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if _, required := flag.Annotations[cobra.BashCompOneRequiredFlag]; required && !flag.Changed {
			_, usage := pflag.UnquoteUsage(flag)
			err = fmt.Errorf("--%s is missing: %s", flag.Name, usage)
		}
	})
	return err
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

// explainSetOnly is the FlagErrorFunc of update-autoscaling which, like gcloud's, lacks some flags of set-autoscaling.
func explainSetOnly(cmd *cobra.Command, err error) error {
	set, _, _ := cmd.Root().Find([]string{"set-autoscaling"})
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && set.Flags().Lookup(unknown.GetSpecifiedName()) != nil {
		return fmt.Errorf("--%s is a flag of set-autoscaling, which replaces the whole policy; to change only that, edit the group file and apply it",
			unknown.GetSpecifiedName())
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

// readStdin reads one byte more than a YAML file may have, so that its parser refuses a longer one.
func (a *app) readStdin() ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(a.stdin, yamlfile.MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("read stdin: %w", err)
	}
	return data, nil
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
