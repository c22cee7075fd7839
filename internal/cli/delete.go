package cli

import (
	"bufio"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/terminal"
	"github.com/tideline/tideline/schemas"
)

func init() { register(sectionGroups, deleteCommand) }

func deleteCommand(a *app) *cobra.Command {
	var yes, keep, wait bool
	cmd := &cobra.Command{
		Use:               "delete GROUP",
		Short:             "Delete a group, and drain and delete its instances",
		Args:              groupArgs(1, 1),
		ValidArgsFunction: a.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			dieOnSignal()
			ctx, name := cmd.Context(), args[0]
			client, err := a.client(ctx)
			if err == nil && !yes {
				err = a.confirmDelete(ctx, client, name, keep)
			}
			if err != nil {
				return err
			}
			changed, err := client.Change(ctx, name, schemas.Spec{Action: schemas.ActionDelete, KeepInstances: keep})
			if err != nil {
				return err
			}
			if g := changed.Group; g != nil && slices.ContainsFunc(g.StatusDetails, providerTrouble) {
				a.warnf("the provider of %s is failing, and the deletion waits until it can tell that no instance is left; "+
					"to forget the group without that: tideline delete %[1]s --keep-instances\n", name)
			}
			if g := changed.Group; g != nil && wait {
				if g.Paused {
					a.warnf("%s is paused, so this waits for: tideline resume %[1]s\n", name)
				}
				gone := func(d *api.Detail) (bool, error) { return d == nil || d.Status != schemas.StatusDeleting, nil }
				if err := a.await(ctx, client, name, gone); err != nil {
					return err
				}
				changed.Group = nil
			}
			return a.result(changed, func() { a.printDeleted(name, keep, changed.Group) })
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&keep, "keep-instances", false, "forget the group, and leave its instances running")
	cmd.Flags().BoolVar(&wait, "wait", false, "return only when the group is gone")
	return cmd
}

func providerTrouble(detail schemas.StatusDetail) bool {
	return detail.Type == schemas.ProviderFailing || detail.Type == schemas.TargetDoesNotExist
}

func (a *app) confirmDelete(ctx context.Context, client *api.Client, name string, keep bool) error {
	g, err := client.GetBrief(ctx, name)
	if err != nil {
		return err
	}
	what := "the group " + name
	if instances := count(g.CurrentSize, "instance"); g.Provider != "" && keep {
		what += " and leave its " + instances + " running, unmanaged"
	} else if g.Provider != "" {
		what += " and its " + instances
	}
	if _, _, interactive := terminal.Size(a.stdin); !interactive {
		return invalidf("this would delete %s; with no terminal to ask on, it needs --yes", what)
	}
	a.warnf("This will delete %s. Go on? [y/N] ", what)
	answer, _ := bufio.NewReader(a.stdin).ReadString('\n') // no answer is a no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was deleted")
	}
	return nil
}

func (a *app) printDeleted(name string, keep bool, left *api.Summary) {
	switch {
	case left != nil:
		a.printf("%s is being deleted, with %s to go\n", name, count(left.CurrentSize, "instance"))
		a.notePause(left)
	case keep:
		a.printf("%s deleted; its instances are left as they are\n", name)
	default:
		a.printf("%s deleted\n", name)
	}
}
