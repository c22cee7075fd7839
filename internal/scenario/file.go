// Package scenario reads and runs scenario files: unit tests of a scaling
// policy, as a timeline of load and events with the sizes expected.
package scenario

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/tideline/tideline/internal/yamlfile"
	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/groupfile"
)

// MaxLength is the longest that a scenario may run, in virtual time.
const MaxLength = 62 * 24 * time.Hour

// MaxWork bounds the seconds of all instances and all expect steps together: about a hundred instances for a month.
const MaxWork = 300_000_000

const tooLarge = "the scenario is over the limit of 300 million instance-seconds; shorten it, or make the group smaller"

// defaultStart is a Monday.
var defaultStart = time.Date(2027, time.January, 4, 0, 0, 0, 0, time.UTC)

// Scenario is a scenario file.
type Scenario struct {
	Name     string         `json:"name,omitempty"`
	Start    *time.Time     `json:"start,omitempty"`
	Size     int            `json:"size"`
	BootTime *time.Duration `json:"bootTime,omitempty"`
	BootCPU  float64        `json:"bootCpu,omitempty"`
	Group    schemas.Group  `json:"group"`
	Steps    []Step         `json:"steps"`
}

// Step is one moment of the timeline. It has one of the fields after Until.
type Step struct {
	At        string    `json:"at"`
	Until     string    `json:"until,omitempty"`
	Load      *Load     `json:"load,omitempty"`
	Set       yaml.Node `json:"set,omitempty"`
	Resize    *int      `json:"resize,omitempty"`
	Unhealthy *int      `json:"unhealthy,omitempty"`
	Silent    string    `json:"silent,omitempty"`
	Expect    *Expect   `json:"expect,omitempty"`

	line      int
	at, until time.Duration
	// file is the group after Set, and silent is Silent as a number.
	file   *schemas.Group
	silent int
}

// Load changes the demand on the signals that it names. A metric that is nil stops arriving.
type Load struct {
	CPU             *float64            `json:"cpu,omitempty"`
	LB              *float64            `json:"lb,omitempty"`
	InstanceMetrics map[string]*float64 `json:"instanceMetrics,omitempty"`
	GroupMetrics    map[string]*float64 `json:"groupMetrics,omitempty"`
}

// Expect is what must hold.
type Expect struct {
	RecommendedSize *Range               `json:"recommendedSize,omitempty"`
	TargetSize      *Range               `json:"targetSize,omitempty"`
	Serving         *Range               `json:"serving,omitempty"`
	Recreated       *Range               `json:"recreated,omitempty"`
	Status          []schemas.StatusType `json:"status,omitempty"`
}

// Range is a number, or [low, high] with both ends included.
type Range struct{ Low, High int }

// UnmarshalJSON reads either form. A number may be in quotes.
func (r *Range) UnmarshalJSON(data []byte) error {
	var ends []json.Number
	if json.Unmarshal(data, &ends) != nil && json.Unmarshal(slices.Concat([]byte("["), data, []byte(","), data, []byte("]")), &ends) != nil {
		ends = nil
	}
	if len(ends) == 2 {
		low, errLow := strconv.Atoi(ends[0].String())
		high, errHigh := strconv.Atoi(ends[1].String())
		if *r = (Range{low, high}); errLow == nil && errHigh == nil && 0 <= low && low <= high {
			return nil
		}
	}
	return errors.New("give a whole number from 0, or [low, high]")
}

func (r Range) String() string {
	if r.Low == r.High {
		return strconv.Itoa(r.Low)
	}
	return fmt.Sprintf("%d to %d", r.Low, r.High)
}

// Read checks a parsed file and returns its scenario. Its error is a *yamlfile.Error.
func Read(doc *yamlfile.Document) (*Scenario, error) {
	s := new(Scenario)
	doc.Decode(s, groupfile.Dialect())
	groupfile.Check(doc, "group", &s.Group)
	if err := doc.Err(); err != nil {
		return nil, err
	}
	s.Start = cmp.Or(s.Start, &defaultStart)
	s.BootTime = cmp.Or(s.BootTime, new(s.Group.Initialization()))
	checkNumber(doc, "size", float64(s.Size), schemas.MaxGroupSize)
	checkNumber(doc, "bootTime", s.BootTime.Seconds(), MaxLength.Seconds())
	checkNumber(doc, "bootCpu", s.BootCPU, 1)
	file, length, expected := &s.Group, 0.0, 0.0
	for i := range s.Steps {
		step, path := &s.Steps[i], yamlfile.Index("steps", i)
		s.readTimes(doc, path, i)
		step.check(doc, path)
		if !step.Set.IsZero() {
			file = step.patch(doc, path, file)
		}
		length, expected = max(length, step.until.Seconds()), expected+(step.until-step.at).Seconds()
	}
	if doc.Err() == nil && float64(s.Size)*length+expected > MaxWork {
		doc.Report("steps", tooLarge)
	}
	if !slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Expect != nil }) {
		doc.Report("steps", "no step has an expect, so the scenario could never fail")
	}
	return s, doc.Err()
}

func checkNumber(doc *yamlfile.Document, path string, value, most float64) {
	if !(value >= 0 && value <= most) {
		doc.Report(path, fmt.Sprintf("%v is not from 0 to %v", value, most))
	}
}

func (s *Scenario) readTimes(doc *yamlfile.Document, path string, i int) {
	step := &s.Steps[i]
	read := func(key, text string) time.Duration {
		offset, err := time.ParseDuration(text)
		if when, errTime := time.Parse(time.RFC3339, text); errTime == nil {
			offset, err = when.Sub(*s.Start), nil
		}
		if err != nil {
			doc.Report(yamlfile.Join(path, key), fmt.Sprintf("%q is neither a duration such as 1m30s nor an RFC 3339 time", text))
		} else if offset < 0 || offset > MaxLength {
			doc.Report(yamlfile.Join(path, key), fmt.Sprintf("%s is not from the start to %d days after it", text, MaxLength/(24*time.Hour)))
		}
		return (offset + time.Second - 1).Truncate(time.Second)
	}
	step.line, step.at = doc.Line(path), read("at", step.At)
	if step.until = step.at; step.Until != "" {
		step.until = read("until", step.Until)
	}
	switch {
	case step.Until != "" && step.Expect == nil:
		doc.Report(yamlfile.Join(path, "until"), "only an expect lasts until a time")
	case step.until < step.at:
		doc.Report(yamlfile.Join(path, "until"), fmt.Sprintf("%s is before at, %s", step.Until, step.At))
	case i > 0 && step.at < s.Steps[i-1].at:
		doc.Report(yamlfile.Join(path, "at"), fmt.Sprintf("%s is before the step above, at %s; steps go in time order", step.At, s.Steps[i-1].At))
	}
}

func (step *Step) check(doc *yamlfile.Document, path string) {
	given := []bool{step.Load != nil, !step.Set.IsZero(), step.Resize != nil, step.Unhealthy != nil, step.Silent != "", step.Expect != nil}
	if len(slices.DeleteFunc(given, func(set bool) bool { return !set })) != 1 {
		doc.Report(path, "a step has exactly one of load, set, resize, unhealthy, silent and expect")
	}
	for key, count := range map[string]*int{"resize": step.Resize, "unhealthy": step.Unhealthy} {
		if count != nil {
			checkNumber(doc, yamlfile.Join(path, key), float64(*count), schemas.MaxGroupSize)
		}
	}
	if step.silent = math.MaxInt; step.Silent != "" && !strings.EqualFold(step.Silent, "all") {
		var err error
		if step.silent, err = strconv.Atoi(step.Silent); err != nil || step.silent < 0 {
			doc.Report(yamlfile.Join(path, "silent"), fmt.Sprintf("%q is neither a number of instances nor all", step.Silent))
		}
	}
	if load := step.Load; load != nil {
		for key, total := range map[string]*float64{"load.cpu": load.CPU, "load.lb": load.LB} {
			if total != nil {
				checkNumber(doc, yamlfile.Join(path, key), *total, 1e9)
			}
		}
	}
	if e := step.Expect; e != nil && cmp.Or(e.RecommendedSize, e.TargetSize, e.Serving, e.Recreated) == nil && len(e.Status) == 0 {
		doc.Report(yamlfile.Join(path, "expect"), "it expects nothing; give recommendedSize, targetSize, serving, recreated or status")
	}
}

// patch returns the group file after the step's update.
func (step *Step) patch(doc *yamlfile.Document, path string, file *schemas.Group) *schemas.Group {
	text, err := yaml.Marshal(&step.Set)
	if err == nil {
		step.file, err = groupfile.Patch(file, text)
	}
	if invalid, ok := errors.AsType[*groupfile.Error](err); ok {
		for _, problem := range invalid.Problems {
			doc.Report(yamlfile.Join(yamlfile.Join(path, "set"), problem.Field), problem.Message)
		}
	} else if err != nil {
		doc.Report(yamlfile.Join(path, "set"), err.Error())
	}
	return cmp.Or(step.file, file)
}

// merge changes the metrics that a step names.
func merge(metrics map[string]float64, changes map[string]*float64) map[string]float64 {
	merged := make(map[string]float64, len(metrics)+len(changes))
	maps.Copy(merged, metrics)
	for name, value := range changes {
		if delete(merged, name); value != nil {
			merged[name] = *value
		}
	}
	return merged
}
