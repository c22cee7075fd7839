package cli

import (
	"errors"
	"math"

	"github.com/spf13/cobra"

	"github.com/tideline/tideline/internal/scenario"
	"github.com/tideline/tideline/internal/terminal"
	"github.com/tideline/tideline/internal/yamlfile"
)

func init() { register(sectionOffline, testCommand) }

type scenarioResult struct {
	File     string             `json:"file"`
	Name     string             `json:"name,omitempty"`
	Passed   bool               `json:"passed"`
	Problems []yamlfile.Problem `json:"problems,omitempty"`
	Failures []scenario.Failure `json:"failures,omitempty"`
}

func testCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "test FILE...",
		Short: "Run scenario files",
		Long: "Run scenario files, or stdin for -, through the real collector, decider, schedule, healing and actuator logic, on virtual time.\n" +
			"The exit code is 1 if an expectation fails, and 2 if a file is invalid.",
		Args: takes(1, math.MaxInt),
		RunE: func(_ *cobra.Command, paths []string) error {
			dieOnSignal()
			spareTime()
			var results []scenarioResult
			failed, invalid := 0, 0
			for _, path := range paths {
				result, err := a.runScenario(path)
				if err != nil {
					return err
				}
				if results = append(results, result); len(result.Problems) > 0 {
					invalid++
				} else if !result.Passed {
					failed++
				}
				if a.output == formatText {
					a.printScenario(result)
				}
			}
			err := a.result(results, func() { a.printf("%d passed, %d failed\n", len(paths)-failed-invalid, failed+invalid) })
			switch {
			case err == nil && invalid > 0:
				return invalidf("%d of %d files are not valid scenarios", invalid, len(paths))
			case err == nil && failed > 0:
				return errReported
			}
			return err
		},
	}
}

func (a *app) loadScenario(path string) (*yamlfile.Document, error) {
	if path != "-" {
		return yamlfile.Load(path)
	}
	data, err := a.readStdin()
	if err != nil {
		return nil, err
	}
	return yamlfile.Parse("stdin", data)
}

func (a *app) runScenario(path string) (scenarioResult, error) {
	result := scenarioResult{File: path}
	var s *scenario.Scenario
	doc, err := a.loadScenario(path)
	if err == nil {
		s, err = scenario.Read(doc)
	}
	if invalid, ok := errors.AsType[*yamlfile.Error](err); ok {
		result.Problems = invalid.Problems
		return result, nil
	} else if err != nil {
		return result, err
	}
	result.Name = s.Name
	result.Failures, err = s.Run()
	result.Passed = len(result.Failures) == 0
	return result, err
}

func (a *app) printScenario(result scenarioResult) {
	file := terminal.Line(result.File)
	switch {
	case len(result.Problems) > 0:
		for _, problem := range result.Problems {
			a.warnf("%s\n", problem)
		}
	case result.Passed:
		a.printf("ok    %s  %s\n", file, terminal.Line(result.Name))
	default:
		a.printf("FAIL  %s  %s\n", file, terminal.Line(result.Name))
	}
	for _, f := range result.Failures {
		a.printf("      %s:%d: at %s, %s: expected %s, actual %s\n        %s\n",
			file, f.Line, f.At, f.Field, terminal.Line(f.Expected), f.Actual, terminal.Line(f.Reason))
	}
}
