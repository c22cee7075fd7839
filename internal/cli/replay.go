package cli

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/replay"
	"github.com/tideline/tideline/internal/simulate"
	"github.com/tideline/tideline/internal/terminal"
	"github.com/tideline/tideline/schemas/groupfile"
)

func init() { register(sectionOffline, replayCommand) }

func replayCommand(a *app) *cobra.Command {
	var verify bool
	var policy string
	var trial trialFlags
	cmd := &cobra.Command{
		Use:   "replay FILE",
		Short: "Compute an export's decisions again, or try another policy on its load",
		Long: "Compute the decisions of an export again, from a file or from stdin for -, and compare them with the recorded ones.\n" +
			"With --verify, a difference ends the command with exit code 1.\n" +
			"With --policy, run the recorded load under that policy instead, in a closed loop, beside what happened.",
		Example: "  tideline export web | tideline replay --verify -\n  tideline export web --since 7d | tideline replay --policy new.yaml -",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dieOnSignal()
			export, err := a.open(args[0])
			if err != nil {
				return err
			}
			defer export.Close()
			if cmd.Flags().Changed("policy") {
				return a.tryPolicy(export, policy, &trial, trial.bootTime(cmd))
			} else if trial != (trialFlags{}) {
				return invalidf("--boot-time, --price and --chart go with --policy")
			}
			return a.verifyExport(export, verify)
		},
	}
	cmd.Flags().BoolVar(&verify, "verify", false, "fail unless the recorded decisions are the computed ones")
	cmd.Flags().StringVar(&policy, "policy", "", "a group `file` whose policy is tried on the recorded load")
	trial.add(cmd, "as in the export")
	cmd.MarkFlagsMutuallyExclusive("verify", "policy")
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

func (a *app) tryPolicy(export io.Reader, path string, f *trialFlags, bootTime *time.Duration) error {
	file, err := groupfile.Load(path)
	if err != nil {
		return invalidf("%v", err)
	}
	whatIf := simulate.WhatIf{File: file, Name: path, BootTime: bootTime, Price: float64(f.price)}
	progress := a.progress()
	err = replay.Read(export, func(_ int, record group.Record) error {
		progress.show(func() string { return "Replaying: " + record.Time.UTC().Format(time.DateTime) })
		return whatIf.Add(record)
	})
	var report *simulate.Report
	if progress.clear(); err == nil {
		report, err = whatIf.Finish()
	}
	if err != nil {
		return invalidf("%v", exportError(err))
	}
	return a.showTrial(report, f)
}

// exportError gives exit code 2 to input that is no export.
func exportError(err error) error {
	if _, bad := errors.AsType[*replay.InputError](err); bad {
		return invalidf("not an export: %v", err)
	}
	return err
}
