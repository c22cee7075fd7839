package cli

import "github.com/spf13/cobra"

func init() { register(sectionObserve, explainCommand) }

func explainCommand(a *app) *cobra.Command {
	var at timeFlag
	cmd := &cobra.Command{
		Use:               "explain GROUP",
		Short:             "Say why a group has its size, and what would change it",
		Example:           "  tideline explain web\n  tideline explain web --at 03:15",
		Args:              groupArgs(1, 1),
		ValidArgsFunction: a.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := a.client(cmd.Context())
			if err != nil {
				return err
			}
			explanation, err := client.Explain(cmd.Context(), args[0], at.Time)
			if err != nil {
				return err
			}
			return a.result(explanation, func() {
				explanation.Time = explanation.Time.Local()
				a.printf("%s", explanation.Text())
			})
		},
	}
	cmd.Flags().Var(&at, "at", "a past time: 2h, 03:15 or 2027-01-02T03:15:00Z")
	return cmd
}
