package vm

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/tideline/tideline/schemas"
)

const (
	maxLineBytes = 1 << 20
	// maxSelected bounds the series of the selected metrics in one scrape.
	maxSelected = 50_000
	// remembered is for how many scrapes a vanished counter's value is kept, in case it returns.
	remembered = 300
)

// selection turns scrapes into the few series that a directive asks for.
type selection struct {
	metrics []*selected
	wanted  map[string]bool
}

// selected is one metric, with all selectors that name it.
type selected struct {
	name      string
	exposed   []string
	counter   bool
	selectors []schemas.Selector
	// sums are keyed by their labels, which are those of the selectors that
	// their series match. Where selectors overlap, a series thus lands in one
	// sum only, and adding the sums that match a selector counts it once.
	sums    map[string]*schemas.Series
	last    map[string]lastValue
	scrapes int
}

type lastValue struct {
	value  float64
	scrape int
}

// scraped is the part of a sample that comes from a scrape.
type scraped struct {
	series  []schemas.Series
	invalid map[string]string
}

func newSelection(selectors []schemas.Selector) *selection {
	s := &selection{wanted: map[string]bool{}}
	for _, selector := range selectors {
		i := slices.IndexFunc(s.metrics, func(m *selected) bool { return m.name == selector.Metric })
		if i < 0 {
			i = len(s.metrics)
			s.metrics = append(s.metrics, &selected{name: selector.Metric, sums: map[string]*schemas.Series{}, last: map[string]lastValue{}})
		}
		m := s.metrics[i]
		m.selectors, m.counter = append(m.selectors, selector), m.counter || selector.Counter
		m.exposed = exposedNames(m.name, m.counter)
		for _, name := range m.exposed {
			s.wanted[name] = true
		}
	}
	return s
}

// read takes one whole scrape. One that fails changes nothing.
func (s *selection) read(body io.Reader) (scraped, error) {
	points, err := s.parse(body)
	if err != nil {
		return scraped{}, err
	}
	out := scraped{invalid: map[string]string{}}
	for _, m := range s.metrics {
		i := slices.IndexFunc(m.exposed, func(name string) bool { return len(points[name]) > 0 })
		if i < 0 {
			out.invalid[m.name] = fmt.Sprintf("the application exposes no metric named %.200s", m.exposed[1])
			continue
		}
		series, matched := m.sum(points[m.exposed[i]])
		if !matched {
			out.invalid[m.name] = fmt.Sprintf("no series of %.200s has the filter's labels", m.exposed[i])
		}
		out.series = append(out.series, series...)
	}
	return out, nil
}

func (s *selection) parse(body io.Reader) (map[string][]point, error) {
	points, count := map[string][]point{}, 0
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxLineBytes)
	for number := 1; lines.Scan(); number++ {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if len(line) == 0 || line[0] == '#' {
			continue
		}
		name, rest, open, err := cutName(line)
		if err == nil && s.wanted[string(name)] {
			var p point
			p, err = parsePoint(name, rest, open)
			points[p.name] = append(points[p.name], p)
			count++
		}
		if err != nil && lines.Err() == nil {
			return nil, fmt.Errorf("line %d is not in the Prometheus text format: %w", number, err)
		}
		if count > maxSelected {
			return nil, fmt.Errorf("the policy's metrics have more than %d series", maxSelected)
		}
	}
	return points, lines.Err()
}

// sum says also whether any series had a selector's labels, whatever its value.
func (m *selected) sum(points []point) (series []schemas.Series, matched bool) {
	if m.scrapes++; !m.counter {
		clear(m.sums)
	}
	usable := false
	for _, p := range points {
		labels := m.match(p)
		matched = matched || labels != nil
		if labels == nil || !(p.value >= 0) || math.IsInf(p.value, 0) {
			continue
		}
		usable = true
		key := labelKey(labels)
		if m.sums[key] == nil {
			m.sums[key] = &schemas.Series{Metric: m.name, Labels: labels}
		}
		if m.counter {
			p.value = m.growth(p)
		}
		m.sums[key].Value = min(m.sums[key].Value+p.value, math.MaxFloat64)
	}
	maps.DeleteFunc(m.last, func(_ string, last lastValue) bool {
		age := m.scrapes - last.scrape
		return age > remembered || (age > 0 && len(m.last) > maxSelected)
	})
	if usable {
		for _, key := range slices.Sorted(maps.Keys(m.sums)) {
			series = append(series, *m.sums[key])
		}
	}
	return series, matched
}

// match returns the labels of all selectors that match, or nil if none does.
func (m *selected) match(p point) map[string]string {
	var labels map[string]string
selectors:
	for _, selector := range m.selectors {
		for key, want := range selector.Labels {
			value, ok := p.labels[key]
			if !ok {
				value = p.labels[classicName(key)]
			}
			if value != want {
				continue selectors
			}
		}
		if labels == nil {
			labels = map[string]string{}
		}
		maps.Copy(labels, selector.Labels)
	}
	return labels
}

// growth is a counter's rise since it was last seen. Its first value is
// history of unknown age, and counts for nothing.
func (m *selected) growth(p point) float64 {
	key := p.name + labelKey(p.labels)
	last, seen := m.last[key]
	if seen && last.scrape == m.scrapes {
		return 0 // the line is a repeat, which must not pass for a reset
	}
	m.last[key] = lastValue{p.value, m.scrapes}
	switch {
	case !seen:
		return 0
	case p.value < last.value:
		return p.value
	}
	return p.value - last.value
}

func labelKey(labels map[string]string) string {
	var key []byte
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		key = append(append(key, 0xff), name...)
		key = append(append(key, 0xff), labels[name]...)
	}
	return string(key)
}
