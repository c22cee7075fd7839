package cli

import (
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tideline/tideline/internal/demo"
	"github.com/tideline/tideline/internal/serve"
)

func init() { register(sectionRun, demoCommand, demoWorkerCommand) }

func demoCommand(a *app) *cobra.Command {
	duration := durationFlag(90 * time.Second)
	var dashboard serve.HTTP
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch real load scale a real group, with nothing to set up",
		Long: "Run a whole Tideline in a temporary folder, and send a wave of HTTP load at a group of worker processes.\n" +
			"It needs a third of one core, listens only on loopback, and leaves nothing behind.",
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if duration == 0 {
				return invalidf("--duration must be above 0")
			}
			out := a.stdout
			if a.output == formatJSON {
				out = a.stderr
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP) // its terminal was closed
			defer stop()
			report, err := demo.Run(ctx, time.Duration(duration), dashboard, out)
			if err != nil {
				return err
			}
			return a.result(report, func() {
				if report.Complete {
					a.printf("\nThe group scaled out from %d to %d, and back in to %d.", report.FirstSize, report.PeakSize, report.LastSize)
				} else {
					a.printf("\nStopped before the end of the wave, which takes at least %v.", demo.ShortestWave)
				}
				a.printf(" Requests: %d served, %d failed.\n", report.Served, report.Failed)
			})
		},
	}
	cmd.Flags().Var(&duration, "duration", "how long the wave takes")
	cmd.Flags().StringVar(&dashboard.Listen, "http", "", "the dashboard's `address`, or off (default 127.0.0.1, on a free port)")
	return cmd
}

func demoWorkerCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use:    demo.WorkerCommand + " PORT LEASH",
		Hidden: true,
		Args:   cobra.ExactArgs(2),
		RunE:   func(cmd *cobra.Command, args []string) error { return demo.Work(cmd.Context(), args[0], args[1]) },
	}
}
