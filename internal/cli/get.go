package cli

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/terminal"
	"github.com/tideline/tideline/schemas"
)

func init() { register(sectionObserve, getCommand) }

func getCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "get [GROUP]",
		Short:             "List the groups, or show one with its instances",
		SuggestFor:        []string{"list", "ls", "status", "describe", "show"},
		Args:              groupArgs(0, 1),
		ValidArgsFunction: a.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := a.client(cmd.Context())
			if err != nil {
				return err
			}
			if len(args) == 0 {
				groups, err := client.List(cmd.Context())
				if err != nil {
					return err
				}
				return a.result(groups, func() { a.printGroups(groups) })
			}
			detail, err := client.Get(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.result(detail, func() { a.printDetail(detail) })
		},
	}
}

func (a *app) printGroups(groups []api.Summary) {
	if len(groups) == 0 {
		a.warnf("There are no groups. Create one with: tideline apply -f FILE\n")
		return
	}
	rows := [][]string{{"NAME", "STATUS", "SERVING", "TARGET", "RECOMMENDED", "LIMITS", "MODE", "PROVIDER", "NOTES"}}
	for _, g := range groups {
		var notes []string
		for _, detail := range g.StatusDetails {
			notes = append(notes, string(detail.Type))
		}
		rows = append(rows, []string{
			g.Name, string(g.Status), fmt.Sprintf("%d/%d", g.ServingSize, g.CurrentSize), strconv.Itoa(g.TargetSize),
			optional(g.RecommendedSize), limits(&g), string(g.Mode), g.Provider, strings.Join(slices.Compact(notes), ","),
		})
	}
	a.table(rows)
}

func (a *app) printDetail(d *api.Detail) {
	serving := fmt.Sprintf("%d of %s", d.ServingSize, count(d.CurrentSize, "instance"))
	if d.Provider == "" && len(d.Instances) == 0 && d.CurrentSize > 0 {
		serving += " (assumed, since no machine reports)"
	}
	rows := [][]string{
		{"Group:", d.Name},
		{"Status:", string(d.Status)},
		{"Provider:", cmp.Or(d.Provider, "none (it only recommends)")},
		{"Mode:", string(d.Mode)},
		{"Limits:", limits(&d.Summary)},
		{"Recommended size:", optional(d.RecommendedSize)},
		{"Target size:", strconv.Itoa(d.TargetSize)},
		{"Serving:", serving},
		{"Last decision:", d.Reason},
	}
	if !d.Measured.IsZero() {
		rows = append(rows, []string{"Load measured:", roughly(time.Since(d.Measured)) + " ago"})
	}
	if d.Pin != nil {
		rows = append(rows, []string{"Pinned:", fmt.Sprintf("at %d until %s", d.Pin.Size, localTime(d.Pin.Until))})
	}
	if d.DroppedSamples > 0 {
		rows = append(rows, []string{"Dropped samples:", fmt.Sprintf("%d in the last window", d.DroppedSamples)})
	}
	a.table(rows)
	if len(d.StatusDetails) > 0 {
		a.printf("\n")
		a.printStatus(d.StatusDetails)
	}
	for _, rows := range [][][]string{scheduleRows(d), instanceRows(d)} {
		if len(rows) > 1 {
			a.printf("\n")
			a.table(rows)
		}
	}
}

// printStatus prints the details of some types, or all of them.
func (a *app) printStatus(details []schemas.StatusDetail, only ...schemas.StatusType) {
	for _, detail := range details {
		if len(only) == 0 || slices.Contains(only, detail.Type) {
			a.printf("%s: %s\n", terminal.Line(string(detail.Type)), terminal.Line(detail.Message))
		}
	}
}

func scheduleRows(d *api.Detail) [][]string {
	rows := [][]string{{"SCHEDULE", "STATE", "NEXT START", "LAST START"}}
	for _, name := range slices.Sorted(maps.Keys(d.ScalingScheduleStatus)) {
		status := d.ScalingScheduleStatus[name]
		rows = append(rows, []string{name, string(status.State), status.NextStartTime, status.LastStartTime})
	}
	return rows
}

func instanceRows(d *api.Detail) [][]string {
	rows := [][]string{{"INSTANCE", "STATE", "FOR", "HEALTH", "ADDRESS", "ZONE", "LOAD", "NOTES"}}
	for _, i := range d.Instances {
		address, age := i.Address, ""
		if i.Port > 0 {
			address = net.JoinHostPort(i.Address, strconv.Itoa(i.Port))
		}
		if !i.Since.IsZero() {
			age = roughly(time.Since(i.Since))
		}
		var load []string
		for _, signal := range slices.Sorted(maps.Keys(i.Values)) {
			load = append(load, signal+"="+strconv.FormatFloat(i.Values[signal], 'f', 2, 64))
		}
		rows = append(rows, []string{i.Name, string(i.State), age, string(i.Health), address, i.Zone, strings.Join(load, " "), instanceNotes(&i, d.Template)})
	}
	return rows
}

func instanceNotes(i *api.Instance, template string) string {
	var notes []string
	if i.Protected {
		notes = append(notes, "protected")
	}
	if i.Busy {
		notes = append(notes, "busy")
	}
	if i.Template != template {
		notes = append(notes, "outdated")
	}
	if i.Health.Failing() {
		notes = append(notes, i.HealthDetail)
	}
	return strings.Join(slices.DeleteFunc(append(notes, i.Note), func(note string) bool { return note == "" }), "; ")
}

func optional(n *int) string {
	if n == nil {
		return ""
	}
	return strconv.Itoa(*n)
}

func limits(g *api.Summary) string {
	if g.MaxNumReplicas == nil {
		return ""
	}
	return optional(g.MinNumReplicas) + "-" + optional(g.MaxNumReplicas)
}

// roughly is a time in its one or two largest units.
func roughly(d time.Duration) string {
	unit := time.Second
	if d >= 24*time.Hour {
		unit = time.Hour
	} else if d >= time.Hour {
		unit = time.Minute
	}
	return new(durationFlag(max(time.Second, d.Round(unit)))).String()
}

// localTime is in a form that --at and --since read.
func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }
