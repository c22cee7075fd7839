package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tideline/tideline/internal/terminal"
	"github.com/tideline/tideline/schemas"
)

func init() { register(sectionGroups, adoptCommand) }

func adoptCommand(a *app) *cobra.Command {
	var ignore bool
	cmd := &cobra.Command{
		Use:   "adopt GROUP [INSTALLATION...]",
		Short: "Take over instances that another installation created",
		Long: "Instances with this group's name and another installation's id block creation, so that the fleet is not doubled.\n" +
			"Adopt them if that installation is gone for good: they then count, and scale-in may delete them.\n" +
			"Use --ignore if it still runs them.",
		Args:              groupArgs(1, 100),
		ValidArgsFunction: a.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, name, installations := cmd.Context(), args[0], args[1:]
			if ignore && len(installations) > 0 {
				return invalidf("--ignore is for every other installation, so it takes none")
			}
			client, err := a.client(ctx)
			if err != nil {
				return err
			}
			if !ignore && len(installations) == 0 {
				detail, err := client.GetBrief(ctx, name)
				if err != nil {
					return err
				}
				switch installations = detail.Foreign; {
				case len(installations) == 0:
					return fmt.Errorf("%s has found no instances of another installation", name)
				case len(installations) > 1:
					return fmt.Errorf("%s has found instances of several installations; name those to adopt: %s", name, terminal.Line(strings.Join(installations, " ")))
				}
			}
			changed, err := client.Change(ctx, name, schemas.Spec{Action: schemas.ActionAdopt, Installations: installations})
			if err != nil {
				return err
			}
			return a.result(changed, func() {
				if ignore {
					a.printf("%s leaves other installations' instances alone, and creates its own\n", name)
				} else {
					a.printf("%s adopts the instances of %s\n", name, terminal.Line(strings.Join(installations, ", ")))
				}
				a.notePause(changed.Group)
			})
		},
	}
	cmd.Flags().BoolVar(&ignore, "ignore", false, "leave them alone for good, and create instances beside them")
	return cmd
}
