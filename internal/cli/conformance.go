package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/conformance"
	"github.com/tideline/tideline/actuator/provider/registry"
	"github.com/tideline/tideline/internal/terminal"
	"github.com/tideline/tideline/schemas/groupfile"
)

func init() { register(sectionOther, conformanceCommand) }

func conformanceCommand(a *app) *cobra.Command {
	var balancer bool
	patience := durationFlag(5 * time.Minute)
	cmd := &cobra.Command{
		Use:   "conformance GROUPFILE",
		Short: "Check that a group file's provider behaves as Tideline needs",
		Long: "Check that a group file's provider behaves as Tideline needs. It needs no server.\n\n" +
			"This creates about ten real instances, at most three at a time, which a cloud bills.\n" +
			"They belong to groups named conformance-*, so the file's own group is not touched.\n" +
			"All are deleted at the end, after Ctrl-C too; a second Ctrl-C leaves them.",
		Args: takes(1, 1),
	}
	cmd.Flags().BoolVar(&balancer, "balancer", false, "also attach an instance to the template's load balancer, which may send it traffic")
	cmd.Flags().Var(&patience, "patience", "how long a call other than create, or a wait for the listing, may take")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		group, err := groupfile.Load(args[0])
		if err != nil {
			return invalidf("%v", err)
		} else if group.Provider == nil {
			return invalidf("%s has no provider to check", args[0])
		}
		dir, err := os.MkdirTemp("", "tideline-conformance-")
		if err != nil {
			return err
		}
		options := provider.Options{Group: cmp.Or(group.Name, "conformance"), Template: group.Provider, Zones: group.Zones, Dir: dir}
		traits, err := traitsOf(options)
		if err != nil {
			os.RemoveAll(dir)
			return invalidf("%s: %v", args[0], err)
		}
		a.warnf("Checking the %s provider with real instances; Ctrl-C deletes them and stops.\n", group.Provider.Kind())
		report := conformance.Run(cmd.Context(), conformance.Config{
			Open: registry.Open, Options: options, SkipBalancer: !balancer, Progress: a.showCheck,
			Settle: traits.ListingLag, Patience: time.Duration(patience), Poll: cmp.Or(traits.ListInterval, 30*time.Second) / 10,
		})
		if report.Clean() {
			os.RemoveAll(dir)
		} else {
			a.warnf("The provider's state is kept in %s\n", dir)
		}
		if err := a.result(report, func() {}); err != nil || report.Err() == nil {
			return err
		}
		return errReported
	}
	return cmd
}

func traitsOf(options provider.Options) (provider.Traits, error) {
	opened, err := registry.Open(options)
	if err != nil {
		return provider.Traits{}, err
	}
	if closer, ok := opened.(io.Closer); ok {
		defer closer.Close()
	}
	return opened.Traits(), nil
}

// showCheck prints a result as it comes: on stdout, unless that is kept for the JSON.
func (a *app) showCheck(result conformance.Result) {
	line := fmt.Sprintf("%-8s %s (%.1fs)\n", result.Outcome, result.Check, result.Seconds)
	if result.Detail != "" {
		line += fmt.Sprintf("%-8s %s\n", "", terminal.Line(result.Detail))
	}
	if a.output == formatJSON {
		a.warnf("%s", line)
	} else {
		a.printf("%s", line)
	}
}
