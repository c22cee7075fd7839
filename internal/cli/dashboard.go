package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/terminal"
	"github.com/tideline/tideline/internal/web"
)

func init() { register(sectionObserve, dashboardCommand) }

func dashboardCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "dashboard",
		Short: "Print a link that signs a browser in to the dashboard",
		Long: "Print a link that signs one browser in to the dashboard, for a day.\n" +
			"The link works once, within five minutes. The dashboard only reads, whatever the credential may do.",
		Example: "  tideline dashboard\n  xdg-open \"$(tideline dashboard)\"",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := a.client(cmd.Context())
			if err != nil {
				return err
			}
			var link web.Link
			if err := client.Call(cmd.Context(), api.VerbDashboard, nil, &link); err != nil {
				return err
			}
			return a.result(link, func() {
				a.printf("%s\n", terminal.Line(link.URL))
				a.warnf("The link works once, until %s.\n", link.Expires.Local().Format(time.TimeOnly))
			})
		},
	}
}
