package simulate

import (
	"fmt"
	"slices"
	"strconv"
	"time"
)

// Report is some runs over the same load.
type Report struct {
	Runs []*Result `json:"runs"`
	// Unknown are the times at which a recorded log does not show the true demand.
	Unknown []Unknown `json:"unknown,omitempty"`
	// Notes are about the load, and so hold for every run.
	Notes []string `json:"notes,omitempty"`
}

// AllNotes are the report's notes and then the runs'. One that does not hold for every run starts with the run's name.
func (r *Report) AllNotes() []string {
	notes := slices.Clone(r.Notes)
	for _, run := range r.Runs {
		for _, note := range run.Notes {
			if slices.ContainsFunc(r.Runs, func(other *Result) bool { return !slices.Contains(other.Notes, note) }) {
				note = run.Name + ": " + note
			}
			if !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
		}
	}
	return notes
}

// Table is a header, and the figures of each run in words.
func (r *Report) Table() [][]string {
	rows := [][]string{{"POLICY", "INSTANCE-HOURS", "COST", "UNSERVED", "OVERLOADED", "CREATED", "SIZE"}}
	for _, run := range r.Runs {
		cost := ""
		if run.Cost != nil {
			cost = decimal(*run.Cost, 2)
		}
		rows = append(rows, []string{
			run.Name, decimal(run.InstanceHours, 1), cost, percent(run.Unserved), span(run.OverloadedSec),
			strconv.Itoa(run.Created), fmt.Sprintf("%d to %d", run.MinSize, run.MaxSize),
		})
	}
	if r.Runs[0].Cost == nil {
		for i := range rows {
			rows[i] = slices.Delete(rows[i], 2, 3)
		}
	}
	return rows
}

// decimal has two more digits for a small value.
func decimal(value float64, digits int) string {
	if value < 1 {
		digits += 2
	}
	return strconv.FormatFloat(value, 'f', digits, 64)
}

// percent never rounds a shortfall to none.
func percent(share float64) string {
	switch {
	case share == 0:
		return "0%"
	case share < 1e-5:
		return "<0.001%"
	}
	return decimal(100*share, 1) + "%"
}

func span(seconds int64) string { return (time.Duration(seconds) * time.Second).String() }
