package cli

import (
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tideline/tideline/internal/trace"
	"github.com/tideline/tideline/schemas/cron"
)

// traceFlags are those of the commands that read a trace.
type traceFlags struct {
	trace.Options
	path, zone, signal string
	perInstance        positiveFlag
}

func (f *traceFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.path, "trace", "", "the load over time: a CSV `file` or a Prometheus range-query reply; - is stdin")
	flags.StringVar(&f.signal, "signal", "", "the `signal` that the trace drives: cpu, lb or a metric's name (default: the policy's first)")
	flags.Var(&f.perInstance, "load-per-instance", "the load, in the trace's unit, that fills one instance (default: 1 for cpu, the serving capacity for lb, the target for a metric)")
	flags.StringArrayVar(&f.Columns, "column", nil, "the load's column, by `header` or number, or a part of a series' labels; repeat it to add several up")
	flags.BoolVar(&f.Sum, "sum", false, "add up every column of numbers, or every series")
	flags.StringVar(&f.TimeColumn, "time-column", "", "the time's column, by `header` or number")
	flags.StringVar(&f.zone, "time-zone", "", "the `zone` of times without an offset, such as Europe/Berlin (default UTC)")
	flags.StringVar(&f.DateOrder, "date-order", "", "the `order` in dates such as 01/02/03: dmy, mdy or ymd")
	flags.StringVar(&f.Decimal, "decimal", "", "the decimal `mark`: point or comma")
	flags.StringVar(&f.Repeats, "repeats", "", "`how` to merge rows of the same time: sum, mean or max")
	_ = cmd.MarkFlagRequired("trace")
}

func (a *app) readTrace(f *traceFlags) (t *trace.Trace, err error) {
	if f.zone != "" {
		if f.Zone, err = cron.Zone(f.zone); err != nil {
			return nil, invalidf("--time-zone: %v", err)
		}
	}
	file, err := a.open(f.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if t, err = trace.Read(file, f.Options); err != nil {
		return nil, invalidf("%s: %v", f.path, err)
	}
	return t, nil
}

// A positiveFlag is a number above 0, or 0 until it is set.
type positiveFlag float64

func (*positiveFlag) Type() string     { return "number" }
func (p *positiveFlag) String() string { return strconv.FormatFloat(float64(*p), 'g', -1, 64) }

func (p *positiveFlag) Set(text string) error {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || !(value >= 1e-9 && value <= trace.MaxLoad) {
		return errors.New("it is a number above 0, such as 0.5 or 200")
	}
	*p = positiveFlag(value)
	return nil
}
