package cli

import (
	"github.com/spf13/cobra"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/schemas"
)

func init() { register(sectionGroups, pauseCommand, resumeCommand) }

func pauseCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "pause GROUP",
		Short: "Stop creating, deleting and repairing a group's instances",
		Long: "The emergency brake: no instance is created, deleted or repaired until resume.\n" +
			"Load is still measured and decisions are still logged. An apply does not lift it.",
		Args:              groupArgs(1, 1),
		ValidArgsFunction: a.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.change(cmd.Context(), args[0], schemas.Spec{Action: schemas.ActionPause}, func(*api.Changed) {
				a.printf("%s paused: no instance is created, deleted or repaired until: tideline resume %[1]s\n", args[0])
			})
		},
	}
}

func resumeCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "resume GROUP",
		Short:             "End a pause",
		Args:              groupArgs(1, 1),
		ValidArgsFunction: a.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.change(cmd.Context(), args[0], schemas.Spec{Action: schemas.ActionResume}, func(changed *api.Changed) {
				if g := changed.Group; !changed.Changed {
					a.printf("%s is not paused\n", args[0])
				} else if g != nil {
					a.printf("%s resumed with %s; its target size is %d\n", g.Name, count(g.CurrentSize, "instance"), g.TargetSize)
				}
			})
		},
	}
}
