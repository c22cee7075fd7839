package cli

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/serve"
	"github.com/tideline/tideline/schemas"
)

// A desk runs commands in the test's process, against a real server.
type desk struct {
	t      *testing.T
	data   string
	server *serve.Server
}

const shadowGroup = "{name: web, windowSec: 1, autoscalingPolicy: {minNumReplicas: 2, maxNumReplicas: 9}}"

func newDesk(t *testing.T, file string) *desk {
	t.Parallel()
	d := &desk{t: t, data: t.TempDir()}
	var err error
	d.server, err = serve.Start(t.Context(), serve.Config{Data: d.data, Network: serve.Network{Listen: "127.0.0.1:0"}, Logger: zerolog.Nop()})
	require.NoError(t, err)
	t.Cleanup(func() { _ = d.server.Close() })
	d.expect(file, "apply -f -", 0, "web created")
	d.eventually("get web", "ACTIVE")
	return d
}

func (d *desk) run(stdin, line string) (code int, stdout, stderr string) {
	var out, errOut bytes.Buffer
	args := append([]string{"--data", d.data, "--creds=", "--connect-timeout=1m"}, strings.Fields(line)...)
	code = Run(d.t.Context(), args, strings.NewReader(stdin), &out, &errOut)
	return code, out.String(), errOut.String()
}

// expect looks for the text on stdout after a success, and on stderr after a failure.
func (d *desk) expect(stdin, line string, code int, says string) string {
	d.t.Helper()
	got, stdout, stderr := d.run(stdin, line)
	assert.Equal(d.t, code, got, "%s: %s", line, stderr)
	if code != 0 {
		stdout = stderr
	}
	assert.Contains(d.t, stdout, says, line)
	return stdout
}

func (d *desk) eventually(line, says string) {
	d.t.Helper()
	require.EventuallyWithT(d.t, func(t *assert.CollectT) {
		_, stdout, stderr := d.run("", line)
		assert.Contains(t, stdout, says, stderr)
	}, time.Minute, 20*time.Millisecond)
}

func TestAWrongCommandLineIsNamedWithExitCode2(t *testing.T) {
	d := &desk{t: t, data: t.TempDir()}
	for line, says := range map[string]string{
		"explain":                 "GROUP is missing",
		"push web":                "METRIC is missing",
		"protect web":             "INSTANCE is missing",
		"validate":                "FILE is missing",
		"simulate --trace a.csv":  "GROUPFILE is missing",
		"creds agent --group web": "NAME is missing",
		"simulate web.yaml":       "--trace is missing",
		"apply web.yaml":          "tideline apply -f web.yaml",
		"dashboard web":           `"web" is one too many`,
		"status":                  "\tget\n",
		"scale web 3":             "\tresize\n",
		"update-autoscaling web --target-cpu-utilization 0.5": "a flag of set-autoscaling",
		"gett":                             "Did you mean this?",
		"creds nonsense":                   "unknown command",
		"help nonsense":                    "unknown command",
		"completion nonsense":              "unknown command",
		"get web --nope":                   "unknown flag",
		"get Web":                          "not a group's name",
		"get a.>":                          "not a group's name",
		"get a b":                          "one too many",
		"get -o yaml":                      "text or json",
		"get --connect-timeout 0s":         "above 0",
		"get --creds /nonexistent":         "--creds",
		"apply":                            "--file is missing",
		"apply -f a -f b":                  "one file",
		"apply -f /nonexistent":            "cannot be read",
		"resize web":                       "a size or --unpin",
		"resize web 2.5":                   "whole number",
		"resize web 2 --for 5":             "with a unit",
		"resize web 2 --for 0s":            "above 0",
		"push web q NaN":                   "not a number",
		"push web q 1,5":                   "not a number",
		"push web q -5":                    "0 or more",
		"watch --durable a.b":              "a name is",
		"explain web --at yesterday":       "how long ago",
		"export web --since 1h --until 2h": "before --since",
		"replay -":                         "no events",
	} {
		d.expect("", line, exitInvalid, says)
	}
}

func TestAFlagOutranksTheEnvironmentAndTwoVariablesAreRefused(t *testing.T) {
	folder := t.TempDir()
	file := filepath.Join(folder, "creds.json")
	require.NoError(t, os.WriteFile(file, []byte("\ufeff{\"url\": \"tls://prod\", \"user\": \"ci\"}\r\n"), 0o600))
	t.Setenv("TIDELINE_CREDS", file)
	t.Setenv("TIDELINE_DATA", folder)

	_, err := new(app).credential()
	assert.ErrorContains(t, err, "unset one")
	_, err = (&app{data: folder}).credential()
	assert.ErrorContains(t, err, "no server is running")
	credential, err := (&app{credsFile: file}).credential()
	require.NoError(t, err)
	assert.Equal(t, "ci", credential.User)
}

func TestAURLAloneTellsAMissingCredentialFromAMissingServer(t *testing.T) {
	d := newDesk(t, shadowGroup)
	line := "get --data " + t.TempDir() + " --nats " + d.server.Owner().URL

	d.expect("", line, exitInvalid, "add --creds")
	require.NoError(t, d.server.Close())
	d.expect("", line, exitFailed, "start one with: tideline serve")
}

func TestAResultThatCannotBeWrittenIsAFailure(t *testing.T) {
	_, closed := io.Pipe()
	require.NoError(t, closed.Close())

	assert.Equal(t, exitFailed, Run(t.Context(), []string{"version"}, nil, closed, io.Discard))
}

func TestApply(t *testing.T) {
	d := newDesk(t, shadowGroup)
	raised := strings.Replace(shadowGroup, "minNumReplicas: 2", "minNumReplicas: 4", 1)

	d.expect(shadowGroup, "apply -f -", 0, "web unchanged")
	d.expect(raised, "apply -f - --dry-run", 0, "web would be updated (dry run)\n  ~ autoscalingPolicy.minNumReplicas: 2 -> 4\nTarget size: 2 -> 4. ")
	d.expect("", "get web -o json", 0, `"targetSize": 2`)
	d.expect(raised, "apply -f - -o json", 0, `"outcome": "UPDATED"`)
	d.expect("autoscalingPolicy: {maxNumReplicas: 1}", "apply -f -", exitInvalid, "--name")
	d.expect("autoscalingPolicy: {maxNumReplicas: 1}", "apply -f - --name other", 0, "other created")
	d.expect("", "__complete pause ot", 0, "other\n")
}

func TestValidateGoesOnAfterABadFile(t *testing.T) {
	d := &desk{t: t, data: t.TempDir()}
	good := filepath.Join(d.data, "good.yaml")
	require.NoError(t, os.WriteFile(good, []byte(shadowGroup), 0o600))

	code, stdout, _ := d.run("nome: web", "validate -o json - "+good)

	assert.Equal(t, exitInvalid, code)
	var results []validation
	require.NoError(t, json.Unmarshal([]byte(stdout), &results))
	require.Len(t, results, 2)
	assert.Equal(t, 1, results[0].Problems[0].Line)
	assert.True(t, results[1].Valid)
}

func TestGetHasListsEvenWhenTheyAreEmpty(t *testing.T) {
	d := newDesk(t, "{name: web}")

	d.expect("", "get web -o json", 0, `"instances": []`)
	d.expect("", "get web -o json", 0, `"statusDetails": []`)
	d.expect("", "delete web --yes", 0, "web deleted")
	d.expect("", "get -o json", 0, "[]")
	d.expect("", "get web", exitFailed, `no group "web"`)
}

func TestResizePauseAndDelete(t *testing.T) {
	d := newDesk(t, shadowGroup)

	d.expect("", "resize web 5", exitFailed, "--for")
	d.expect("", "resize web 12 --for 1d", 0, "pinned at 12")
	d.eventually("get web", "Target size:       12")
	d.expect("", "resize web --unpin", 0, "unpinned")
	d.expect("", "resize web --unpin", 0, "not pinned")
	d.expect("", "resume web", 0, "not paused")
	d.expect("", "pause web", 0, "paused")
	d.expect("", "get", 0, "PAUSED")
	d.expect("y\n", "delete web", exitInvalid, "--yes")
	d.expect("", "adopt web", exitFailed, "no instances of another installation")
	d.expect("", "replace web", exitFailed, "no provider")
}

func TestAPauseHoldsADeleteUpAndTheCommandSaysSo(t *testing.T) {
	d := newDesk(t, "{name: web, provider: {process: {command: [sleep, '60']}}}")
	d.expect("", "pause web", 0, "paused")
	instance := schemas.Instance{Name: "web-1", Incarnation: "a", State: schemas.Creating}
	d.append(&schemas.Instances{Changes: []schemas.Instance{instance}})

	d.expect("", "delete web --yes", 0, "until: tideline resume web")
	d.expect("", "delete web --yes --keep-instances", 0, "left as they are")
}

func (d *desk) append(data schemas.Data) {
	_, err := d.server.Mirror.Log().Append(d.t.Context(), schemas.Event{ID: "test", Group: "web", Time: time.Now(), Data: data}, bus.Fence{})
	require.NoError(d.t, err)
}

func TestPushSaysWhenAValueWouldCountForNothing(t *testing.T) {
	d := newDesk(t, `{name: web, windowSec: 1, autoscalingPolicy: {minNumReplicas: 0, maxNumReplicas: 9,
	  customMetricUtilizations: [{metric: depth, filter: 'metric.labels.queue = "mail"', singleInstanceAssignment: 10}]}}`)
	pusher, viewer := filepath.Join(t.TempDir(), "pusher.json"), filepath.Join(d.data, "viewer.json")
	d.expect("", "creds pusher cron --group web --out "+pusher, 0, "")

	d.expect("", "push wed depth 1", exitFailed, `did you mean "web"`)
	d.expect("", "push web dept 1", exitFailed, "it has: depth")
	d.expect("", "push web depth 1", exitFailed, "--label queue=mail")
	d.expect("", "push web depth 1 -l queue=mail --creds "+viewer, exitFailed, "no right to push")
	d.expect("", "push web dept 1 --creds "+pusher, exitFailed, "it has: depth")
	d.expect("", "get --creds "+pusher, exitFailed, "no right")
	d.expect("", "pause web --creds "+viewer, exitFailed, "no right to pause")

	d.expect("", "push web depth 65 -l queue=mail --creds "+pusher, 0, "")
	d.eventually("get web -o json", `"targetSize": 7`)
}

func TestOthersTextCannotActOnTheTerminal(t *testing.T) {
	const hostile = "a\x1b[2J\u009b\r\nb\u202e"
	d := newDesk(t, shadowGroup)
	d.append(&schemas.Instances{StatusDetails: []schemas.StatusDetail{{Type: schemas.ProviderFailing, Message: hostile}}})

	d.expect("", "get web", 0, `a\x1b[2J\u009b\r\nb\u202e`)
	for _, line := range []string{"explain web", "get web -o json", "export web"} {
		output := d.expect("", line, 0, `\u009b`)
		assert.False(t, strings.ContainsAny(output, "\x1b\u009b\r"), line)
	}
	var detail api.Detail
	require.NoError(t, json.Unmarshal([]byte(d.expect("", "get web -o json", 0, "")), &detail))
	assert.Contains(t, detail.StatusDetails, schemas.StatusDetail{Type: schemas.ProviderFailing, Message: hostile})
}

func TestAnExportOfAnySpanReplays(t *testing.T) {
	d := newDesk(t, shadowGroup)
	d.eventually("export web", schemas.TypeCheckpoint)
	between := time.Now().Format(time.RFC3339Nano)
	d.expect("", "resize web 7 --for 1h", 0, "")
	d.eventually("export web", `"targetSize":7`)

	early, late := d.expect("", "export web --until "+between, 0, ""), d.expect("", "export web --since "+between, 0, "")

	assert.NotContains(t, early, `"targetSize":7`)
	assert.Contains(t, late[:strings.Index(late, "\n")], schemas.TypeCheckpoint)
	d.expect(early, "replay --verify -", 0, "identical")
	d.expect(late, "replay --verify -", 0, "identical")
	d.expect("", "explain web --at "+between, 0, "target size of 2")
	d.expect("", "export nothing", exitFailed, "no history")
	d.expect("", "export web --until 1h", exitFailed, "starts at")
}

func TestGetSaysWhenInstancesAreOnlyAssumed(t *testing.T) {
	newDesk(t, shadowGroup).eventually("get web", "of 2 instances (assumed, since no machine reports)")
}
