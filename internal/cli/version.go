package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/tideline/tideline/internal/version"
	"github.com/tideline/tideline/schemas"
)

func init() { register(sectionOther, versionCommand) }

func versionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			build := struct {
				Version       string `json:"version"`
				FormatVersion int    `json:"formatVersion"`
				Go            string `json:"go"`
				Platform      string `json:"platform"`
			}{version.String(), schemas.FormatVersion, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			return a.result(build, func() {
				a.printf("tideline %s (data format %d, %s, %s)\n", build.Version, build.FormatVersion, build.Go, build.Platform)
			})
		},
	}
}
