package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tideline/tideline/internal/replay"
	"github.com/tideline/tideline/internal/terminal"
)

func init() { register(sectionOffline, replayCommand) }

func replayCommand(a *app) *cobra.Command {
	var verify bool
	cmd := &cobra.Command{
		Use:   "replay FILE",
		Short: "Compute an export's decisions again",
		Long: "Compute the decisions of an export again, from a file or from stdin for -, and compare them with the recorded ones.\n" +
			"With --verify, a difference ends the command with exit code 1.",
		Example: "  tideline export web | tideline replay --verify -",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			dieOnSignal()
			export, err := a.open(args[0])
			if err != nil {
				return err
			}
			defer export.Close()
			return a.verifyExport(export, verify)
		},
	}
	cmd.Flags().BoolVar(&verify, "verify", false, "fail unless the recorded decisions are the computed ones")
	return cmd
}

func (a *app) verifyExport(export io.Reader, strict bool) error {
	report, err := replay.Verify(export)
	if err != nil {
		return exportError(err)
	}
	err = a.result(report, func() {
		a.printf("%s: %s, %s identical", terminal.Line(report.Group), count(report.Events, "event"), count(report.Verified, "decision"))
		if report.Unverified > 0 {
			a.printf(", %d unverified (of another rules version, or from events before the export)", report.Unverified)
		}
		a.printf("\n")
		if report.Difference != nil {
			a.printf("First difference: %s\n", terminal.Line(report.Difference.Error()))
		}
	})
	if err == nil && strict && report.Difference != nil {
		return fmt.Errorf("the export does not verify: %w", report.Difference)
	}
	return err
}

// exportError gives exit code 2 to input that is no export.
func exportError(err error) error {
	if _, bad := errors.AsType[*replay.InputError](err); bad {
		return invalidf("not an export: %v", err)
	}
	return err
}
