package cli

import (
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tideline/tideline/internal/simulate"
	"github.com/tideline/tideline/internal/terminal"
	"github.com/tideline/tideline/schemas"
)

func init() { register(sectionGroups, seedCommand) }

// seeded is the result of seed.
type seeded struct {
	Group  string    `json:"group"`
	Signal string    `json:"signal"`
	From   time.Time `json:"from"`
	To     time.Time `json:"to"`
	// Peak is in the signal's unit, summed over the group.
	Peak  float64  `json:"peak"`
	Notes []string `json:"notes"`
}

func seedCommand(a *app) *cobra.Command {
	var f traceFlags
	cmd := &cobra.Command{
		Use:   "seed GROUP --trace FILE",
		Short: "Give a group's forecast a history",
		Long: "Give the forecast of one of a group's signals the last three weeks of a trace as its history.\n" +
			"It replaces what that forecast has learnt. Try the same trace and options with tideline simulate first.",
		Example:           "  tideline seed web --trace requests.csv --load-per-instance 200",
		Args:              groupArgs(1, 1),
		ValidArgsFunction: a.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			t, err := a.readTrace(&f)
			if err != nil {
				return err
			}
			client, err := a.client(cmd.Context())
			if err != nil {
				return err
			}
			detail, err := client.GetBrief(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			drive, err := simulate.NewDrive(detail.Spec, f.signal, float64(f.perInstance))
			if err != nil {
				return invalidf("%s: %v", args[0], err)
			}
			seed, err := drive.Seed(t, detail.Spec.AutoscalingPolicy.MaxNumReplicas, time.Now())
			if err != nil {
				return invalidf("%v", err)
			}
			if _, err := client.Change(cmd.Context(), args[0], schemas.Spec{Action: schemas.ActionSeed, Seed: seed}); err != nil {
				return err
			}
			from := time.Unix(seed.StartUnix, 0).UTC()
			result := seeded{
				Group: args[0], Signal: seed.Signal, From: from, To: from.Add(time.Duration(len(seed.Totals)*seed.StepSec) * time.Second),
				Peak: slices.Max(seed.Totals), Notes: append(t.Notes, drive.Notes[0]),
			}
			return a.result(result, func() {
				a.printf("%s: the forecast of %s has a history from %s to %s, with a peak of %g\n",
					result.Group, terminal.Line(result.Signal), result.From.Format(time.RFC3339), result.To.Format(time.RFC3339), result.Peak)
				a.printNotes(result.Notes)
			})
		},
	}
	f.add(cmd)
	return cmd
}
