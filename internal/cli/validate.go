package cli

import (
	"errors"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tideline/tideline/internal/terminal"
	"github.com/tideline/tideline/schemas/groupfile"
)

func init() { register(sectionOffline, validateCommand) }

type validation struct {
	File     string              `json:"file"`
	Valid    bool                `json:"valid"`
	Problems []groupfile.Problem `json:"problems"`
	Warnings []string            `json:"warnings"`
}

func validateCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "validate FILE...",
		Short: "Check group files",
		Long:  "Check group files, or stdin for -. Each problem is named with its file, line and field.",
		Args:  takes(1, math.MaxInt),
		RunE: func(_ *cobra.Command, paths []string) error {
			dieOnSignal()
			var results []validation
			var invalid []string
			for _, path := range paths {
				result, err := a.validate(path)
				if err != nil {
					return err
				}
				if results = append(results, result); !result.Valid {
					invalid = append(invalid, terminal.Line(path))
				}
			}
			if err := a.result(results, func() {}); err != nil || len(invalid) == 0 {
				return err
			}
			return invalidf("not valid: %s", strings.Join(invalid, ", "))
		},
	}
}

// validate prints its text as it goes, so that each file's lines stay together.
func (a *app) validate(path string) (validation, error) {
	file, err := a.loadGroup(path)
	if invalid, ok := errors.AsType[*groupfile.Error](err); ok {
		if a.output == formatText {
			a.warnf("%v\n", invalid)
		}
		return validation{File: path, Problems: invalid.Problems}, nil
	} else if err != nil {
		return validation{}, err
	}
	if a.output == formatText {
		a.warnAbout(path, file)
		a.printf("%s: valid\n", terminal.Line(path))
	}
	return validation{File: path, Valid: true, Warnings: groupfile.Warnings(file)}, nil
}
