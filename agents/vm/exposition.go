package vm

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// point is one line of the Prometheus text format.
type point struct {
	name   string
	labels map[string]string
	value  float64
}

var unescape = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n")

// cutName returns the metric's name on a line that is no comment, and the rest.
// It does not allocate, as most lines are of no interest. open says that the
// name was quoted inside the braces, so that rest begins among the labels.
func cutName(line []byte) (name, rest []byte, open bool, err error) {
	if inner, ok := bytes.CutPrefix(line, []byte("{")); ok {
		name, rest, err = cutQuoted(skip(inner, " \t"))
		return name, rest, true, err
	}
	end := bytes.IndexFunc(line, func(r rune) bool { return !nameRune(r) })
	if end <= 0 || !strings.ContainsRune("{ \t", rune(line[end])) {
		return nil, nil, false, errors.New("expected a metric's name and value")
	}
	rest, open = bytes.CutPrefix(skip(line[end:], " \t"), []byte("{"))
	return line[:end], rest, open, nil
}

// parsePoint reads what cutName left. It ignores a timestamp or an exemplar.
func parsePoint(name, rest []byte, open bool) (p point, err error) {
	p.name = string(name)
	if open {
		if p.labels, rest, err = cutLabels(rest); err != nil {
			return p, err
		}
	}
	fields := bytes.Fields(rest)
	if len(fields) == 0 {
		return p, errors.New("expected a value")
	}
	if p.value, err = strconv.ParseFloat(string(fields[0]), 64); err != nil {
		return p, fmt.Errorf("the value %.40q is not a number", fields[0])
	}
	return p, nil
}

func cutLabels(text []byte) (labels map[string]string, rest []byte, err error) {
	labels = map[string]string{}
	for {
		text = skip(text, ", \t")
		if rest, closed := bytes.CutPrefix(text, []byte("}")); closed {
			return labels, rest, nil
		}
		var key, value []byte
		if end := bytes.IndexFunc(text, func(r rune) bool { return !nameRune(r) }); end > 0 {
			key, text = text[:end], text[end:]
		} else if key, text, err = cutQuoted(text); err != nil {
			return nil, nil, err
		}
		after, ok := bytes.CutPrefix(skip(text, " \t"), []byte("="))
		if !ok {
			return nil, nil, errors.New("expected = after a label's name")
		}
		if value, text, err = cutQuoted(skip(after, " \t")); err != nil {
			return nil, nil, err
		}
		labels[unescape.Replace(string(key))] = unescape.Replace(string(value))
	}
}

// cutQuoted returns the text between the quotes, still escaped.
func cutQuoted(text []byte) (inner, rest []byte, err error) {
	if bytes.HasPrefix(text, []byte(`"`)) {
		for i := 1; i < len(text); i++ {
			switch text[i] {
			case '\\':
				i++
			case '"':
				return text[1:i], text[i+1:], nil
			}
		}
	}
	return nil, nil, errors.New("expected text in quotes")
}

func skip(text []byte, cutset string) []byte { return bytes.TrimLeft(text, cutset) }

func nameRune(r rune) bool {
	return r == '_' || r == ':' || ('a' <= r && r <= 'z') || ('A' <= r && r <= 'Z') || ('0' <= r && r <= '9')
}

// classicName replaces what a classic Prometheus name cannot hold.
func classicName(name string) string {
	return strings.Map(func(r rune) rune {
		if nameRune(r) {
			return r
		}
		return '_'
	}, name)
}

// exposedNames are the names that an application may expose a policy's metric
// under, best first.
func exposedNames(metric string, counter bool) []string {
	short := metric
	if domain, path, ok := strings.Cut(metric, "/"); ok && strings.HasSuffix(domain, ".googleapis.com") {
		short = path
		if domain == "prometheus.googleapis.com" {
			short, _, _ = strings.Cut(path, "/") // the rest is the metric's kind
		}
	}
	names := []string{metric, classicName(short)}
	if counter {
		names = append(names, classicName(short)+"_total")
	}
	return names
}
