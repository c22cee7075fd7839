package yamlfile

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

type Common struct {
	Note string `json:"note,omitempty"`
}

type host struct {
	Common
	Address string `json:"address"`
	Port    uint16 `json:"port,omitzero"`
}

type settings struct {
	Count   *int                `json:"count,omitempty"`
	Wait    time.Duration       `json:"wait,omitzero"`
	Start   time.Time           `json:"start,omitzero"`
	Hosts   []host              `json:"hosts,omitempty"`
	Values  map[string]*float64 `json:"values,omitempty"`
	Free    map[string]any      `json:"free,omitempty"`
	Raw     json.RawMessage     `json:"raw,omitempty"`
	Later   yaml.Node           `json:"later,omitzero"`
	Skipped string              `json:"-"`
}

func read(text string) (settings, error) {
	var s settings
	doc, err := Parse("f", []byte(text))
	if err != nil {
		return s, err
	}
	doc.Decode(&s, Dialect{})
	return s, doc.Err()
}

func TestDecodesEveryKind(t *testing.T) {
	s, err := read(`
count: "010"
wait: 1m30s
start: 2027-01-04T00:00:00Z
hosts:
  - &first {address: a, port: 80, note: 007}
  - {<<: *first, address: b}
values: {up: 1.5, gone: null}
free: {n: 2, text: "2", id: 12345678901234567890, mode: 0644, list: [true, null, {x: y}], day: 2027-01-04}
raw: [1, 2]
`)

	require.NoError(t, err)
	assert.Equal(t, settings{
		Count: new(10), Wait: 90 * time.Second, Start: time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC),
		Hosts:  []host{{Common{"007"}, "a", 80}, {Common{"007"}, "b", 80}},
		Values: map[string]*float64{"up": new(1.5), "gone": nil},
		Free: map[string]any{
			"n": 2.0, "text": "2", "id": "12345678901234567890", "mode": "0644", "day": "2027-01-04",
			"list": []any{true, nil, map[string]any{"x": "y"}},
		},
		Raw: json.RawMessage("[1,2]"),
	}, s)
}

func TestReadsJSONThatYAMLWouldRefuse(t *testing.T) {
	s, err := read("\t{\n\t\"hosts\": [{\"address\": \"\\ud83c\\udf0a\\/\"}], \"count\": null, \"free\": {\"<<\": \"null\"}\n}")

	require.NoError(t, err)
	assert.Equal(t, settings{Hosts: []host{{Address: "🌊/"}}, Free: map[string]any{"<<": "null"}}, s)
}

func aliasBomb() string {
	text := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	return text
}

func TestMessagesNameCauseAndPlace(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing":                       "f: the file is empty",
		"- count: 1":                      "f:1: is a list; it must be a block",
		"count: 1\n---\ncount: 2":         "f:2: a second YAML document",
		"count: 1\nCount: 2":              "f:2: count: is given twice, as count on line 1 and as Count here",
		"{\"count\": 1,\n\"count\": 2}":   "f:2: count: is given twice, first on line 1",
		"values: {a: 1, a: 2}":            "values.a: is given twice",
		"{\"count\": 1\n\n\"wait\": 2}":   "f:3: not valid JSON",
		"hosts:\n\t- address: a":          "line 2 is indented with a tab",
		"count:\u00a01\nwait: 1s":         "line 1 has a no-break space",
		"```yaml\ncount: 1\n```":          "line 1 is a Markdown fence",
		"// mine\n{\n\"count\": 1}":       "line 1 is a comment of another language",
		"count: 1\nwait: */5":             "needs quotes",
		"count: 1\n# caf\xe9":             "f:2: the text is not UTF-8",
		"c\x00o\x00":                      "f:1: the text is not UTF-8",
		"count: !Ref Size":                "the YAML tag !Ref is not supported",
		"{count:1}":                       "put a space after the colon",
		"hosts: [{{ item }}]":             "left unfilled",
		"count: 1.5":                      `count: is "1.5"; it must be a whole number`,
		"count: 1.000":                    "without a unit or separators",
		"count: 1,000":                    "without a unit or separators",
		"count: 0x10":                     "whole number",
		"count: 99999999999999999999":     "whole number",
		"values:\n  a: 0,6":               "decimal point",
		"wait: 30":                        "such as 90s",
		"start: Monday":                   "f:1: start: parsing time",
		"skipped: x":                      "the fields here are count, wait",
		"hosts:\n- address: a\n- port: 1": "f:3: hosts[1].address: is required",
		"hosts: [{address: a, port: -1}]": "hosts[0].port",
		"hosts: [{address: a, count: 1}]": "belongs at the top level",
		"hosts:\n-\n":                     "f:2: hosts[0]: has no value",
		`"\e[2J\nx": 1`:                   `f:1: \x1b[2J\nx: unknown field`,
		aliasBomb():                       "once its aliases are expanded",
		"free: &a {x: *a}":                "an alias refers to itself",
		"<<: 3":                           "it must be a block",
		strings.Repeat("#", MaxSize+1):    "the limit is 1 MiB",
		strings.Repeat("[", MaxSize):      "depth",
		strings.Repeat("[", 99) + strings.Repeat("]", 99): "nested more than 64",
		"values: {" + strings.Repeat("a: 1, ", 151) + "}": "and 50 more problems",
	} {
		_, err := read(text)
		assert.ErrorContains(t, err, want, "%.80q", text)
		assert.IsType(t, &Error{}, err)
	}
}

func TestAPartIsDecodedLaterAndKeepsItsLines(t *testing.T) {
	doc, err := Parse("f", []byte("count: x\nlater:\n  note: n\n  address: a\n"))
	require.NoError(t, err)
	var s settings
	var h host
	doc.Decode(&s, Dialect{})
	doc.DecodeNode(&s.Later, "later", &h, Dialect{})
	doc.Report("later.address", "is taken")
	doc.Report("later.port", "is needed here")
	doc.Report("count", "follows only from the value that could not be read")

	var found *Error
	require.ErrorAs(t, doc.Err(), &found)
	assert.Equal(t, []Problem{{"f", 2, "later.port", "is needed here"}, {"f", 4, "later.address", "is taken"}}, found.Problems[1:])
	assert.True(t, doc.Has("later.note"))
	assert.False(t, doc.Has("later.port"))
}

func TestLoadRefusesAHugeFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "huge")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.NoError(t, os.Truncate(path, 64<<20))

	_, err := Load(path)
	assert.ErrorContains(t, err, "the limit is 1 MiB")
}

func FuzzDecode(f *testing.F) {
	f.Add("hosts: [&a {address: a}, {<<: [*a]}]\nfree: {a: [1, !!str 2, ~]}\nraw: {a: b}\nwait: 1s")
	f.Add(`{"values": {"a": 1e3}, "start": "2027-01-04T00:00:00Z", "free": {"a": "\n b"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		s, err := read(text)
		if err != nil {
			require.IsType(t, &Error{}, err)
			return
		}
		data, err := json.Marshal(map[string]any{"free": s.Free})
		require.NoError(t, err)
		written, err := FromJSON(data)
		require.NoError(t, err)
		again, err := read(string(written))
		require.NoError(t, err)
		require.Equal(t, s.Free, again.Free)
	})
}

func TestAnyTextSurvivesFromJSON(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	pieces := strings.Split("a|1|.| |\n|\r|\t|#|:|-|---|'|\"|\\|<<|~|null|on|é|\u0085|\u2028|\x7f|\ufeff|*|!|{|%|>|0x1|1e3", "|")
	for range 3000 {
		var text string
		for range random.IntN(5) {
			text += pieces[random.IntN(len(pieces))]
		}
		want := map[string]any{strings.TrimSpace(text): []any{text, map[string]any{"k": text}}}
		data, err := json.Marshal(map[string]any{"free": want})
		require.NoError(t, err)
		written, err := FromJSON(data)
		require.NoError(t, err)
		s, err := read(string(written))
		require.NoError(t, err, "%s", written)
		require.Equal(t, want, s.Free, "%s", written)
	}
}
