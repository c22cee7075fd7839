package filter

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Filter{
		" ":                               {},
		`metric.type="a/b"`:               {Metric: "a/b"},
		` resource.type  = "global" `:     {ResourceType: "global"},
		`metric.labels.k = "x AND \"y\""`: {Labels: map[string]string{"k": `x AND "y"`}},
		"label.k=\"\"\nAND\nlabel.k=\"\"": {Labels: map[string]string{"k": ""}},
		`resource.label.q="1" AND metric.label.r="2"`: {Labels: map[string]string{"q": "1", "r": "2"}, HasResourceLabels: true},
	} {
		got, err := Parse(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestOnlyAnotherResourceTypeIsPerGroup(t *testing.T) {
	assert.False(t, Filter{}.PerGroup())
	assert.False(t, Filter{ResourceType: InstanceResource}.PerGroup())
	assert.True(t, Filter{ResourceType: "global"}.PerGroup())
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		`label.a="1" OR label.a="2"`:          "OR is not allowed",
		`label.a="1" and label.b="2"`:         "in capitals",
		`label.a="1" AND `:                    "another term",
		`label.a!="1"`:                        "other operators",
		`label.a=starts_with("x")`:            "functions",
		`label.a='1'`:                         "double quotes",
		`label.a="x*"`:                        "wildcard",
		`label.a="\q"`:                        "bad escape",
		`label.a="\xff"`:                      "not UTF-8",
		`metadata.user_labels.a="1"`:          "unknown selector",
		`resource.type=""`:                    "is empty",
		`label.a="" AND label.a="2"`:          "nothing can match",
		`metric.type="a" AND metric.type="b"`: "nothing can match",
	} {
		_, err := Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func FuzzParseReadsWhatItWrote(f *testing.F) {
	f.Add(`metric.type = "a" AND resource.type="b" AND resource.labels.c="\"\u00e9"`)
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := Parse(text)
		if err != nil {
			return
		}
		var terms []string
		for selector, value := range map[string]string{"metric.type": parsed.Metric, "resource.type": parsed.ResourceType} {
			if value != "" {
				terms = append(terms, fmt.Sprintf("%s=%q", selector, value))
			}
		}
		for key, value := range parsed.Labels {
			terms = append(terms, fmt.Sprintf("metric.labels.%s=%q", key, value))
		}
		again, err := Parse(strings.Join(terms, " AND "))
		require.NoError(t, err)
		again.HasResourceLabels = parsed.HasResourceLabels
		require.Equal(t, parsed, again)
	})
}
