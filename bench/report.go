//go:build linux

package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"
)

// A report prints figures as they come.
type report struct{ out io.Writer }

func (r *report) line(what string, value float64, unit, remark string) {
	fmt.Fprintf(r.out, "  %-66s %9s %-5s %s\n", what, digits(value), unit, remark)
}

func (r *report) figure(what string, value float64, unit string) { r.line(what, value, unit, "") }

// target prints a figure that should be at most limit.
func (r *report) target(what string, value float64, unit string, limit float64) {
	verdict := "met"
	if value > limit {
		verdict = "MISSED"
	}
	if limit > 0 {
		verdict += fmt.Sprintf(", %.2f of it", value/limit)
	}
	r.line(what, value, unit, "target "+digits(limit)+": "+verdict)
}

// versus prints a figure that should be at most a share of a peer's, if there is a peer.
func (r *report) versus(what string, value float64, unit string, peer, share float64) {
	if peer == 0 {
		r.figure(what, value, unit)
		return
	}
	r.target(fmt.Sprintf("%s (%.2f of the peer's)", what, value/peer), value, unit, peer*share)
}

func (r *report) note(format string, args ...any) { fmt.Fprintf(r.out, "  "+format+"\n", args...) }

// digits keeps three significant ones.
func digits(value float64) string {
	decimals := 0
	if value != math.Trunc(value) {
		decimals = max(0, 2-int(math.Floor(math.Log10(math.Abs(value)))))
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

// quantile is by the nearest rank.
func quantile(all []time.Duration, q float64) time.Duration {
	return slices.Sorted(slices.Values(all))[max(0, int(math.Ceil(q*float64(len(all))))-1)]
}

func ms(d time.Duration) float64 { return d.Seconds() * 1e3 }
