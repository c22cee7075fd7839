package cli

import (
	"bufio"
	"context"
	"fmt"
	"math"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/tideline/tideline/internal/simulate"
	"github.com/tideline/tideline/internal/trace"
	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/groupfile"
)

func init() { register(sectionOffline, simulateCommand) }

// maxRuns bounds the rows of a comparison.
const maxRuns = 100

type simulateFlags struct {
	traceFlags
	trialFlags
	initialSize int
	sweep       string
	output      string
}

func simulateCommand(a *app) *cobra.Command {
	var f simulateFlags
	cmd := &cobra.Command{
		Use:   "simulate --trace FILE GROUPFILE...",
		Short: "Run a policy against a trace of load",
		Long: "Run a policy against a trace of load, on the rules of a live group and on virtual time.\n" +
			"Instances take time to boot, load spreads over those that serve, and CPU stops at 100%.\n" +
			"Several group files, or --sweep, give one table of cost against unserved demand.",
		Example: "  tideline simulate --trace requests.csv --load-per-instance 200 --price 0.04 web.yaml\n" +
			"  tideline simulate --trace requests.csv --load-per-instance 200 --sweep 0.5:0.9:0.1 web.yaml",
		Args: takes(1, maxRuns),
		RunE: func(cmd *cobra.Command, paths []string) error {
			dieOnSignal()
			runs, err := f.runs(cmd, paths)
			if err != nil {
				return err
			}
			csv := strings.EqualFold(f.output, "csv")
			if !csv && a.output.Set(f.output) != nil {
				return invalidf("--output is text, json or csv")
			} else if csv && len(runs) > 1 {
				return invalidf("--output csv lists the decisions of one policy; compare several with --output json")
			}
			t, err := a.readTrace(&f.traceFlags)
			if err != nil {
				return err
			}
			return a.simulate(cmd.Context(), t, runs, &f.trialFlags, csv)
		},
	}
	f.traceFlags.add(cmd)
	f.trialFlags.add(cmd, "the initialization period")
	flags := cmd.Flags()
	flags.IntVar(&f.initialSize, "initial-size", 0, "the `number` of instances at the start (default: what the first load needs)")
	flags.StringVar(&f.sweep, "sweep", "", "`targets` to try for the driven signal: 0.6,0.75 or FROM:TO:STEP")
	flags.StringVarP(&f.output, "output", "o", "text", "text, json, or csv for a row at each decision")
	return cmd
}

// runs has one run for each file and target.
func (f *simulateFlags) runs(cmd *cobra.Command, paths []string) (runs []simulate.Run, err error) {
	targets, err := parseSweep(f.sweep)
	if err != nil {
		return nil, err
	} else if len(targets)*len(paths) > maxRuns {
		return nil, invalidf("%d targets for %d files are more than %d runs", len(targets), len(paths), maxRuns)
	}
	for _, path := range paths {
		run := simulate.Run{Name: path, BootTime: f.bootTime(cmd), Price: float64(f.price)}
		if cmd.Flags().Changed("initial-size") {
			if run.InitialSize = &f.initialSize; f.initialSize < 0 || f.initialSize > schemas.MaxGroupSize {
				return nil, invalidf("--initial-size is from 0 to %d", schemas.MaxGroupSize)
			}
		}
		if run.File, err = groupfile.Load(path); err != nil {
			return nil, invalidf("%v", err)
		}
		if run.Drive, err = simulate.NewDrive(run.File, f.signal, float64(f.perInstance)); err != nil {
			return nil, invalidf("%s: %v", path, err)
		}
		if len(targets) == 0 {
			runs = append(runs, run)
		}
		for _, target := range targets {
			swept := run
			swept.Name = fmt.Sprintf("%s at %g", path, target)
			if swept.File, err = run.Drive.Retarget(run.File, target); err == nil {
				err = groupfile.Validate(swept.File)
			}
			if err != nil {
				return nil, invalidf("--sweep: %s: %v", swept.Name, err)
			}
			runs = append(runs, swept)
		}
	}
	return runs, nil
}

func parseSweep(text string) (targets []float64, err error) {
	malformed := invalidf("--sweep is a list such as 0.6,0.75, or FROM:TO:STEP such as 0.5:0.9:0.1, of up to %d targets above 0", maxRuns)
	separator := ","
	if strings.Contains(text, ":") {
		separator = ":"
	} else if text == "" {
		return nil, nil
	}
	for part := range strings.SplitSeq(text, separator) {
		var target positiveFlag
		if target.Set(strings.TrimSpace(part)) != nil {
			return nil, malformed
		}
		targets = append(targets, float64(target))
	}
	if separator == "," {
		return targets, nil
	} else if len(targets) != 3 {
		return nil, malformed
	}
	from, step := targets[0], targets[2]
	steps := math.Floor((targets[1]-from)/step + 1e-9)
	if steps < 0 || steps >= maxRuns {
		return nil, malformed
	}
	targets = nil
	for i := range int(steps) + 1 {
		target, _ := strconv.ParseFloat(fmt.Sprintf("%.12g", from+float64(i)*step), 64) // 0.7, not 0.7000000000000001
		targets = append(targets, target)
	}
	return targets, nil
}

func (a *app) simulate(ctx context.Context, t *trace.Trace, runs []simulate.Run, f *trialFlags, csv bool) error {
	rows := bufio.NewWriter(a.stdout)
	if csv {
		fmt.Fprintln(rows, "time,target_size,recommended_size,serving,demand,rule")
		runs[0].OnDecision = func(m simulate.Moment) {
			fmt.Fprintf(rows, "%s,%d,%d,%d,%.3f,%s\n", m.Time.Format(time.RFC3339), m.TargetSize, *m.RecommendedSize, m.Serving, m.Demand, m.Rule)
		}
	}
	results, progress := make([]*simulate.Result, len(runs)), a.progress()
	var reporting sync.Mutex
	var allDone float64
	playing, ctx := errgroup.WithContext(ctx)
	playing.SetLimit(runtime.GOMAXPROCS(0))
	for i, run := range runs {
		var before float64
		run.OnProgress = func(done float64) {
			reporting.Lock()
			defer reporting.Unlock()
			allDone, before = allDone+done-before, done
			progress.show(func() string { return fmt.Sprintf("Simulating: %.0f%%", 100*allDone/float64(len(runs))) })
		}
		playing.Go(func() (err error) {
			results[i], err = run.Play(ctx, t)
			return err
		})
	}
	err := playing.Wait()
	if progress.clear(); err != nil {
		return err
	}
	report := &simulate.Report{Runs: results, Notes: t.Notes}
	if !csv {
		return a.showTrial(report, f)
	}
	for _, note := range report.AllNotes() {
		a.warnf("Note: %s\n", note)
	}
	if err := rows.Flush(); err != nil {
		return err
	}
	return f.writeChart(report)
}
