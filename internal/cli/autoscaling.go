package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/gcloudflags"
	"github.com/tideline/tideline/schemas"
)

func init() {
	register(sectionGroups, setAutoscalingCommand, updateAutoscalingCommand, stopAutoscalingCommand, exportAutoscalingCommand)
}

// A policyEdit returns a changed copy of a group's file. It may be called again if the group changes meanwhile.
type policyEdit func(*schemas.Group) (*schemas.Group, error)

func setAutoscalingCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set-autoscaling GROUP",
		Short: "Create or replace a group's policy, with gcloud's flags",
		Long: "Create or replace a group's policy, with gcloud's flags. What the flags do not name returns to its default,\n" +
			"schedules and the mode included. To change one setting, use update-autoscaling.",
		Example: "  tideline set-autoscaling web --max-num-replicas 20 --target-cpu-utilization 0.7 --cool-down-period 90\n" +
			"  tideline set-autoscaling web --autoscaling-file autoscaler.json",
	}
	flags := gcloudflags.BindSet(cmd.Flags())
	return a.editsPolicy(cmd, func() (policyEdit, error) {
		path, err := flags.File()
		if err != nil {
			return nil, invalidf("%v", err)
		} else if path == "" {
			return flags.Set, nil
		}
		file, err := a.loadGroup(path)
		return func(g *schemas.Group) (*schemas.Group, error) { return gcloudflags.SetFromFile(g, file) }, err
	})
}

func updateAutoscalingCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "update-autoscaling GROUP",
		Short: "Change part of a group's policy, with gcloud's flags",
		Long:  "Change only the settings that the flags name. Updates made at the same time all take effect.",
		Example: "  tideline update-autoscaling web --mode only-scale-out\n" +
			"  tideline update-autoscaling web --set-schedule lunch --schedule-cron '45 11 * * Mon-Fri' \\\n" +
			"    --schedule-duration-sec 7200 --schedule-min-required-replicas 12",
	}
	flags := gcloudflags.BindUpdate(cmd.Flags())
	cmd.SetFlagErrorFunc(explainSetOnly)
	return a.editsPolicy(cmd, func() (policyEdit, error) { return flags.Update, nil })
}

func stopAutoscalingCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stop-autoscaling GROUP",
		Short: "Delete a group's policy, and keep its size",
		Long: "Delete a group's policy and its history. The group keeps its size, and instances are still repaired.\n" +
			"To stop scaling and keep the policy, use: update-autoscaling GROUP --mode off",
	}
	gcloudflags.BindIgnored(cmd.Flags())
	return a.editsPolicy(cmd, func() (policyEdit, error) { return gcloudflags.Stop, nil })
}

// editsPolicy completes a command that applies the edit which prepare makes from its flags.
func (a *app) editsPolicy(cmd *cobra.Command, prepare func() (policyEdit, error)) *cobra.Command {
	dryRun := cmd.Flags().Bool("dry-run", false, "show the difference and the size that would result, and change nothing")
	cmd.Args, cmd.ValidArgsFunction = groupArgs(1, 1), a.completeGroup
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dieOnSignal()
		edit, err := prepare()
		if err != nil {
			return err
		}
		client, err := a.client(cmd.Context())
		if err != nil {
			return err
		}
		var edited *schemas.Group
		applied, err := client.Update(cmd.Context(), args[0], *dryRun, func(file *schemas.Group) (err error) {
			if edited, err = edit(file); errors.Is(err, gcloudflags.ErrNoAutoscaler) {
				return api.Errorf(api.Refused, "%s: %v", file.Name, err)
			} else if err != nil {
				return invalidf("%v", err)
			}
			*file = *edited
			return nil
		})
		if err != nil {
			return err
		}
		a.warnAbout(args[0], edited)
		return a.printApplied(applied)
	}
	return cmd
}

func exportAutoscalingCommand(a *app) *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:               "export-autoscaling GROUP",
		Short:             "Write a group's policy as a GCE autoscaler file",
		Long:              "Write a group's policy as JSON that set-autoscaling --autoscaling-file reads, or null if it has none.",
		Example:           "  tideline export-autoscaling web --autoscaling-file autoscaler.json",
		Args:              groupArgs(1, 1),
		ValidArgsFunction: a.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := a.client(cmd.Context())
			if err != nil {
				return err
			}
			detail, err := client.GetBrief(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			data, err := gcloudflags.Export(detail.Spec)
			if err != nil {
				return err
			}
			if path == "-" {
				return a.printJSON(data)
			}
			if err := os.WriteFile(path, append(data, '\n'), 0o644); err != nil {
				return fmt.Errorf("write the autoscaler: %w", err)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&path, "autoscaling-file", "-", "the `file` to write, or - for stdout")
	gcloudflags.BindIgnored(cmd.Flags())
	return cmd
}
