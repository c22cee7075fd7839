package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/terminal"
	"github.com/tideline/tideline/schemas"
)

func init() { register(sectionGroups, replaceCommand, rollbackCommand) }

func replaceCommand(a *app) *cobra.Command {
	return a.rolloutCommand(schemas.ActionReplace, &cobra.Command{
		Use:   "replace GROUP",
		Short: "Roll a changed provider block through a group, a canary first",
		Long: "Replace the instances that were made from an earlier provider block. One canary goes first, and until it\n" +
			"is healthy, scale-out and healing use the last good block. It stops when new instances fail.",
		Example: "  tideline apply -f web.yaml\n  tideline replace web --max-surge 3 --wait",
	})
}

func rollbackCommand(a *app) *cobra.Command {
	return a.rolloutCommand(schemas.ActionRollback, &cobra.Command{
		Use:   "rollback GROUP",
		Short: "Go back to the last provider block that worked",
		Long: "Make the last provider block that worked the applied one, and replace the instances of any other.\n" +
			"Change your group file too, or the next apply brings the newer block back.",
	})
}

func (a *app) rolloutCommand(action schemas.Action, cmd *cobra.Command) *cobra.Command {
	var (
		limits schemas.Rollout
		wait   bool
	)
	cmd.Args, cmd.ValidArgsFunction = groupArgs(1, 1), a.completeGroup
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, name := cmd.Context(), args[0]
		client, err := a.client(ctx)
		if err != nil {
			return err
		}
		changed, err := client.Change(ctx, name, schemas.Spec{Action: action, Rollout: &limits})
		if err == nil && changed.Changed && wait {
			changed.Group, err = a.awaitRollout(ctx, client, name)
		}
		if err != nil {
			return err
		}
		return a.result(changed, func() {
			switch {
			case !changed.Changed:
				a.printf("%s has nothing to replace: every instance is of the applied provider block\n", name)
			case wait:
				a.printf("%s replaced\n", name)
			default:
				a.printf("%s is being replaced; follow it with: tideline get %[1]s\n", name)
				a.notePause(changed.Group)
			}
		})
	}
	cmd.Flags().IntVar(&limits.MaxSurge, "max-surge", 1, "how many instances may exist beyond the target size")
	cmd.Flags().IntVar(&limits.MaxUnavailable, "max-unavailable", 0, "how many fewer than the target size may serve")
	cmd.Flags().BoolVar(&wait, "wait", false, "return when it is done, or with exit code 1 when it has stopped")
	return cmd
}

func (a *app) awaitRollout(ctx context.Context, client *api.Client, name string) (last *api.Summary, err error) {
	var template string
	var shown []schemas.StatusDetail
	err = a.await(ctx, client, name, func(d *api.Detail) (bool, error) {
		switch {
		case d == nil || d.Status == schemas.StatusDeleting:
			return false, fmt.Errorf("%s was deleted before the replacement was done", name)
		case template != "" && d.Template != template:
			return false, fmt.Errorf("another provider block was applied to %s before the replacement was done", name)
		case d.Rollout != nil && d.Rollout.Phase == schemas.PhaseFailed:
			return false, fmt.Errorf("the replacement stopped: %s\n  Apply a fix and replace again, or go back: tideline rollback %s", terminal.Line(d.Rollout.Note), name)
		}
		for _, detail := range d.StatusDetails {
			if !slices.Contains(shown, detail) {
				a.warnf("%s\n", terminal.Line(detail.Message))
			}
		}
		template, shown, last = d.Template, d.StatusDetails, &d.Summary
		return d.Rollout == nil, nil
	})
	return last, err
}
