package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/schemas"
)

func init() { register(sectionGroups, protectCommand) }

func protectCommand(a *app) *cobra.Command {
	lease, release := durationFlag(time.Hour), false
	cmd := &cobra.Command{
		Use:               "protect GROUP INSTANCE",
		Short:             "Spare an instance from scale-in and replacement for a time",
		Long:              "Spare an instance from scale-in and replacement for a time. Run it again to renew the lease.",
		Args:              groupArgs(2, 2),
		ValidArgsFunction: a.completeInstance,
		RunE: func(cmd *cobra.Command, args []string) error {
			if release {
				lease = 0
			}
			spec := schemas.Spec{Action: schemas.ActionProtect, Instance: args[1], ForSec: lease.seconds()}
			return a.change(cmd.Context(), args[0], spec, func(*api.Changed) {
				if lease == 0 {
					a.printf("%s released\n", spec.Instance)
				} else {
					a.printf("%s protected until %s\n", spec.Instance, localTime(time.Now().Add(time.Duration(lease))))
				}
			})
		},
	}
	cmd.Flags().Var(&lease, "for", "how long the lease lasts")
	cmd.Flags().BoolVar(&release, "release", false, "end the lease")
	cmd.MarkFlagsMutuallyExclusive("for", "release")
	return cmd
}

func (a *app) completeInstance(cmd *cobra.Command, args []string, prefix string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) != 1 {
		return a.completeGroup(cmd, args, prefix)
	}
	if client, err := a.client(cmd.Context()); err == nil {
		if detail, err := client.Get(cmd.Context(), args[0]); err == nil {
			for _, instance := range detail.Instances {
				names = append(names, instance.Name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
