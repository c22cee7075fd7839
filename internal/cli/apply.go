package cli

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/terminal"
	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/groupfile"
)

func init() { register(sectionGroups, applyCommand) }

func applyCommand(a *app) *cobra.Command {
	var (
		paths  []string
		name   string
		dryRun bool
	)
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Create or update a group from its file",
		Long: "Create or update a group from its file. When the command returns, the change is on disk.\n" +
			"Applying the same file again changes nothing. A pause and a pinned size stay in force.",
		Example: "  tideline apply -f web.yaml --dry-run\n  tideline apply -f web.yaml\n  cat autoscaler.json | tideline apply -f - --name web",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("apply takes one file, after -f, as in: tideline apply -f %.200s", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			dieOnSignal()
			if len(paths) > 1 {
				return invalidf("-f is given %d times; apply takes one file", len(paths))
			}
			file, err := a.loadGroup(paths[0])
			if err != nil {
				return err
			}
			if name != "" {
				file.Name = name
			} else if file.Name == "" {
				return invalidf("%s has no name; add one, or give --name", paths[0])
			}
			a.warnAbout(paths[0], file)
			client, err := a.client(cmd.Context())
			if err != nil {
				return err
			}
			applied, err := client.Apply(cmd.Context(), api.ApplyRequest{Group: file, DryRun: dryRun})
			if err != nil {
				return err
			}
			return a.printApplied(applied)
		},
	}
	cmd.Flags().StringArrayVarP(&paths, "file", "f", nil, "the group `file`, YAML or JSON, or - for stdin")
	cmd.Flags().StringVar(&name, "name", "", "the group's name, in place of the file's")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show the difference and the size that would result, and change nothing")
	_ = cmd.MarkFlagRequired("file")
	_ = cmd.MarkFlagFilename("file", "yaml", "yml", "json")
	return cmd
}

// loadGroup reads a group file, or stdin for "-". Relative paths in stdin's start from the working directory.
func (a *app) loadGroup(path string) (*schemas.Group, error) {
	if path != "-" {
		return groupfile.Load(path)
	}
	data, err := a.readStdin()
	if err != nil {
		return nil, err
	}
	file, err := groupfile.Parse("stdin", data)
	if err != nil {
		return nil, err
	}
	return file, groupfile.ResolvePaths(file, ".")
}

func (a *app) warnAbout(path string, file *schemas.Group) {
	for _, warning := range groupfile.Warnings(file) {
		a.warnf("%s: warning: %s\n", path, terminal.Line(warning))
	}
}

// printApplied is the result of any command that changes a group's file.
func (a *app) printApplied(applied *api.Applied) error {
	return a.result(applied, func() {
		if outcome := strings.ToLower(string(applied.Outcome)); applied.DryRun {
			a.printf("%s would be %s (dry run)\n", applied.Name, outcome)
		} else {
			a.printf("%s %s\n", applied.Name, outcome)
		}
		if applied.DryRun || applied.Outcome == api.Updated {
			for _, difference := range applied.Differences {
				a.printf("  %s\n", terminal.Line(describeDifference(difference)))
			}
		}
		switch g := applied.Group; {
		case g == nil:
		case applied.DryRun:
			a.printf("Target size: %d -> %d. %s\n", applied.PreviousTargetSize, g.TargetSize, terminal.Line(g.Reason))
			a.printStatus(g.StatusDetails, schemas.Paused, schemas.TemplatePending, schemas.CappedAtMax)
		default:
			a.printStatus(g.StatusDetails, schemas.Paused, schemas.TemplatePending, schemas.SizePinned)
		}
	})
}

func describeDifference(d api.Difference) string {
	text := func(value any) string {
		var line strings.Builder
		encoder := json.NewEncoder(&line)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(value) // it came from JSON
		return strings.TrimSpace(line.String())
	}
	switch {
	case d.From == nil:
		return fmt.Sprintf("+ %s: %s", d.Field, text(d.To))
	case d.To == nil:
		return fmt.Sprintf("- %s: %s", d.Field, text(d.From))
	}
	return fmt.Sprintf("~ %s: %s -> %s", d.Field, text(d.From), text(d.To))
}
