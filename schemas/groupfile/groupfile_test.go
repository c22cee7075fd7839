package groupfile_test

import (
	"encoding/json"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/groupfile"
)

func fixture(t testing.TB, name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return string(data)
}

func parse(t *testing.T, text string) *schemas.Group {
	t.Helper()
	group, err := groupfile.Parse("g.yaml", []byte(text))
	require.NoError(t, err)
	return group
}

func TestGCEResourcesLoadAsTheyAre(t *testing.T) {
	want := &schemas.Group{Name: "tiles", AutoscalingPolicy: &schemas.Policy{
		MinNumReplicas: new(3), MaxNumReplicas: 9, CoolDownPeriodSec: new(90), Mode: schemas.ModeOff,
		CPUUtilization: &schemas.Utilization{UtilizationTarget: new(0.55), PredictiveMethod: schemas.PredictNone},
		ScaleInControl: &schemas.ScaleInControl{MaxScaledInReplicas: schemas.FixedOrPercent{Fixed: new(2)}, TimeWindowSec: 300},
	}}
	assert.Equal(t, want, parse(t, fixture(t, "gce-describe.yaml")))
	assert.Equal(t, want, parse(t, fixture(t, "gce-legacy.json")))
}

func TestExplicitZerosEmptyBlocksAndProbeTextAreKept(t *testing.T) {
	g := parse(t, fixture(t, "everything.yaml"))

	assert.Equal(t, 0, g.AutoscalingPolicy.Min())
	assert.Zero(t, g.AutoscalingPolicy.Stabilization())
	assert.NotNil(t, g.AutoscalingPolicy.LoadBalancingUtilization)
	assert.Equal(t, &schemas.TCPCheck{Request: "PING\r\n", Response: "PONG "}, g.AutoHealing.HealthCheck.TCPHealthCheck)
}

func TestFilesAsPeopleSaveThemLoadAlike(t *testing.T) {
	clean := fixture(t, "everything.yaml")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	asJSON, err := json.MarshalIndent(parse(t, clean), "\t", "\t")
	require.NoError(t, err)
	keys := regexp.MustCompile(`(?m)^[ -]*[a-z]+[A-Z]\w*:`)
	for name, text := range map[string]string{
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"BOM":             "\ufeff" + clean,
		"UTF-16":          utf16,
		"JSON with tabs":  "\ufeff\t" + string(asJSON),
		"trailing spaces": strings.ReplaceAll(clean, "\n", "  \n\n"),
		"document marks":  "---\n# the shop\n---\n" + clean + "---\n",
		"quoted numbers":  regexp.MustCompile(`(?m): ([\d.]+)$`).ReplaceAllString(clean, `: " $1"`),
		"upper-case keys": keys.ReplaceAllStringFunc(clean, strings.ToUpper),
		"snake-case keys": strings.ReplaceAll(clean, "maxNumReplicas", "max_num_replicas"),
		"spelt otherwise": strings.NewReplacer("ONLY_SCALE_OUT", "only-scale-out", "TCP", "' tcp '", "true", "Yes", "1200", "1.2e3",
			"name: shop", `"name ": " shop"`, "[a, b]", `["a ", b]`, "Sec: 30", "Sec: 030").Replace(clean),
	} {
		assert.Equal(t, parse(t, clean), parse(t, text), name)
	}
}

func TestEveryProblemIsListedWithItsLine(t *testing.T) {
	_, err := groupfile.Parse("web.yaml", []byte(`name: Web
autoscalingPolicy:
  minNumReplicas: 3
  maxNumReplica: 5
  cpuUtilization:
    utilizationTarget: 60
  mode: auto
coolDownPeriodSec: 30
`))

	var invalid *groupfile.Error
	require.ErrorAs(t, err, &invalid)
	assert.Equal(t, groupfile.Problem{
		File: "web.yaml", Line: 4, Field: "autoscalingPolicy.maxNumReplica", Message: "unknown field; did you mean maxNumReplicas?",
	}, invalid.Problems[1])
	assert.EqualError(t, err, `web.yaml:1: name: "Web" is not a valid name; use `+schemas.NameRule+`
web.yaml:4: autoscalingPolicy.maxNumReplica: unknown field; did you mean maxNumReplicas?
web.yaml:6: autoscalingPolicy.cpuUtilization.utilizationTarget: is 60; it must be above 0 and at most 1, such as 0.6 for 60%
web.yaml:7: autoscalingPolicy.mode: is "auto"; it must be one of ON, OFF, ONLY_SCALE_OUT, ONLY_UP
web.yaml:8: coolDownPeriodSec: unknown field here; it belongs under autoscalingPolicy, so check its indentation`)
}

func TestLoadResolvesTheWorkingDirectory(t *testing.T) {
	folder := t.TempDir()
	t.Chdir(folder)
	for dir, want := range map[string]string{`""`: folder, "app": filepath.Join(folder, "app"), "/srv": "/srv"} {
		require.NoError(t, os.WriteFile("p.yaml", []byte("provider: {process: {command: [x], dir: "+dir+"}}"), 0o600))
		require.NoError(t, os.WriteFile("e.yaml", []byte("provider: {exec: {command: [x], dir: "+dir+"}}"), 0o600))
		process, err := groupfile.Load("p.yaml")
		require.NoError(t, err)
		exec, err := groupfile.Load("e.yaml")
		require.NoError(t, err)
		assert.Equal(t, want, process.Provider.Process.Dir)
		assert.Equal(t, want, exec.Provider.Exec.Dir)
	}
	_, err := groupfile.Load("absent.yaml")
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.ErrorContains(t, err, "absent.yaml: cannot be read")
}

func TestValidateChecksAGroupThatHadNoFile(t *testing.T) {
	assert.NoError(t, groupfile.Validate(&schemas.Group{}))
	assert.Error(t, groupfile.Validate(nil))
	assert.EqualError(t, groupfile.Validate(&schemas.Group{
		Provider: &schemas.Provider{Process: &schemas.ProcessProvider{CPUs: new(math.NaN())}},
		AutoscalingPolicy: &schemas.Policy{
			Mode: "on", LoadBalancingUtilization: &schemas.Utilization{UtilizationTarget: new(math.Inf(1))},
		},
	}), `provider.process.command: is required, and may not be empty
provider.process.cpus: is NaN; it must be a finite number
autoscalingPolicy.mode: is "on"; it must be one of ON, OFF, ONLY_SCALE_OUT, ONLY_UP
autoscalingPolicy.loadBalancingUtilization.utilizationTarget: is +Inf; it must be a finite number`)
}

func TestPatchMergesRemovesAndValidates(t *testing.T) {
	original := parse(t, fixture(t, "gce-describe.yaml"))

	patched, err := groupfile.Patch(original, []byte(`{"autoscalingPolicy":{"maxNumReplicas":20,"scaleInControl":null}}`))
	require.NoError(t, err)
	want := *original.AutoscalingPolicy
	want.MaxNumReplicas, want.ScaleInControl = 20, nil
	assert.Equal(t, &want, patched.AutoscalingPolicy)
	assert.Equal(t, 9, original.AutoscalingPolicy.MaxNumReplicas)

	patched, err = groupfile.Patch(original, []byte(`{"name":null,"autoscalingPolicy":null}`))
	require.NoError(t, err)
	assert.Equal(t, &schemas.Group{}, patched)

	for patch, want := range map[string]string{
		`{"autoscalingPolicy":{"maxNumReplicas":1}}`:    "at least minNumReplicas",
		`{"autoscalingPolicy":{"scaleInContrl":null}}`:  "did you mean scaleInControl?",
		`{"autoscalingPolicy":{"maxNumReplicas":null}}`: "is required",
		`[1]`: "must be a block", `{`: "not valid JSON",
	} {
		_, err = groupfile.Patch(original, []byte(patch))
		assert.ErrorContains(t, err, want, patch)
	}
}

func TestPatchReadsKeysAsAFileDoes(t *testing.T) {
	patched, err := groupfile.Patch(parse(t, fixture(t, "gce-describe.yaml")),
		[]byte(`{"AutoscalingPolicy":{"max_num_replicas":"20","scaleDownControl":null}}`))

	require.NoError(t, err)
	assert.Equal(t, 20, patched.AutoscalingPolicy.MaxNumReplicas)
	assert.Nil(t, patched.AutoscalingPolicy.ScaleInControl)
}

func TestMarshalIsTidy(t *testing.T) {
	data, err := groupfile.Marshal(parse(t, `{autoscalingPolicy: {cpuUtilization: {}, mode: on, maxNumReplicas: 4}, description: "12", name: web}`))

	require.NoError(t, err)
	assert.Equal(t, `name: web
description: "12"
autoscalingPolicy:
  maxNumReplicas: 4
  mode: "ON"
  cpuUtilization: {}
`, string(data))
}

func TestWarnings(t *testing.T) {
	assert.Empty(t, groupfile.Warnings(parse(t, fixture(t, "everything.yaml"))))
	const query = "\nmetrics: {queries: {job: {prometheus: {url: 'http://127.0.0.1:1', query: up}}}}"
	for text, want := range map[string]string{
		"name: web":                              "no autoscalingPolicy",
		policy("") + query:                       "has job, which the policy does not scale on",
		"autoscalingPolicy: {maxNumReplicas: 0}": "no instances at all",
		policy("loadBalancingUtilization: {}"):   "no loadBalancer block",
		policy("loadBalancingUtilization: {utilizationTarget: 80}"): "80% is written 0.8",
		metric("metric: jobs, singleInstanceAssignment: 1") + query: "jobs has no entry in metrics.queries",
	} {
		assert.Contains(t, strings.Join(groupfile.Warnings(parse(t, text)), "\n"), want)
	}
}

// What loads is valid on the server, and comes back the same from Marshal and from the log.
func FuzzParse(f *testing.F) {
	for _, name := range []string{"everything.yaml", "gce-describe.yaml", "gce-legacy.json"} {
		f.Add(fixture(f, name))
	}
	f.Add(`provider: {process: {command: [a, "<<", " b\n c", "~", "\t"], env: {"<<": "null", A: &a "x\n", B: *a}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		group, err := groupfile.Parse("g", []byte(text))
		if err != nil {
			var invalid *groupfile.Error
			require.ErrorAs(t, err, &invalid)
			require.NotContains(t, err.Error(), "\x1b")
			return
		}
		require.NoError(t, groupfile.Validate(group))
		want, err := json.Marshal(group)
		require.NoError(t, err)
		if string(want) == "{}" {
			return
		}
		written, err := groupfile.Marshal(group)
		require.NoError(t, err)
		message, err := schemas.Event{ID: "1", Group: "g", Data: &schemas.Spec{Group: group}}.Encode()
		require.NoError(t, err)
		event, err := schemas.Decode(message)
		require.NoError(t, err)
		for _, again := range []*schemas.Group{parse(t, string(written)), event.Data.(*schemas.Spec).Group} {
			got, err := json.Marshal(again)
			require.NoError(t, err)
			require.Equal(t, string(want), string(got))
		}
	})
}
