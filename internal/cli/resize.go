package cli

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/terminal"
	"github.com/tideline/tideline/schemas"
)

func init() { register(sectionGroups, resizeCommand) }

func resizeCommand(a *app) *cobra.Command {
	var (
		pin   durationFlag
		unpin bool
	)
	cmd := &cobra.Command{
		Use:   "resize GROUP SIZE",
		Short: "Set a group's size by hand",
		Long: "Set a group's size by hand. In mode ON the policy would undo that, so --for is needed:\n" +
			"it pins the size that long, in any mode, beyond the limits, and through any apply.",
		Example:           "  tideline resize web 12 --for 2h\n  tideline resize web --unpin",
		SuggestFor:        []string{"scale"},
		Args:              groupArgs(1, 2),
		ValidArgsFunction: a.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			spec := schemas.Spec{Action: schemas.ActionUnpin}
			switch {
			case unpin == (len(args) == 2):
				return invalidf("give either a size or --unpin")
			case cmd.Flags().Changed("for") && pin == 0:
				return invalidf("--for must be above 0; --unpin ends a pin")
			case !unpin:
				size, err := strconv.Atoi(args[1])
				if err != nil {
					return invalidf("the size %.80q is not a whole number from 0 to %d", args[1], schemas.MaxGroupSize)
				}
				spec = schemas.Spec{Action: schemas.ActionResize, Size: &size, ForSec: pin.seconds()}
			}
			return a.change(cmd.Context(), args[0], spec, func(changed *api.Changed) { a.printResized(spec.Size, changed) })
		},
	}
	cmd.Flags().Var(&pin, "for", "pin the size for this long, such as 30m or 2d")
	cmd.Flags().BoolVar(&unpin, "unpin", false, "end a pin early, and give the size back to the policy")
	cmd.MarkFlagsMutuallyExclusive("for", "unpin")
	cmd.SetFlagErrorFunc(explainNegative)
	return cmd
}

func (a *app) printResized(size *int, changed *api.Changed) {
	g := changed.Group
	switch {
	case g == nil:
		return
	case !changed.Changed:
		a.printf("%s is not pinned\n", g.Name)
		return
	case size == nil:
		a.printf("%s unpinned; its target size is %d\n", g.Name, g.TargetSize)
	case g.Pin != nil:
		a.printf("%s pinned at %d until %s\n", g.Name, g.Pin.Size, localTime(g.Pin.Until))
	case g.TargetSize == *size:
		a.printf("%s resized to %d\n", g.Name, *size)
	default:
		a.printf("%s was asked for %d, and its target size is %d. %s\n", g.Name, *size, g.TargetSize, terminal.Line(g.Reason))
	}
	a.notePause(g)
}
