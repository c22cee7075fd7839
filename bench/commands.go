//go:build linux

package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/datadir"
	"github.com/tideline/tideline/internal/web"
)

const commandTries = 3

// commandLines run in this order, each commandTries times. N is the try's number,
// so that each is a change. The group big has the instances, and wave the history.
var commandLines = []string{
	"version", "completion bash", "cluster --out cluster-N 127.0.0.1:4001 127.0.0.1:4002 127.0.0.1:4003",
	"validate group.yaml", "test scenario.yaml", "simulate --trace trace.csv wave.yaml",
	"get", "get big", "get big -o json", "explain big", "explain wave --at 1s", "watch wave --since 30d",
	"export wave", "replay --verify wave.jsonl", "replay --policy wave.yaml wave.jsonl",
	"apply --dry-run -f big-N.yaml", "apply -f big-N.yaml", "apply --name many-N -f group.yaml",
	"update-autoscaling big --max-num-replicas 1999N", "set-autoscaling big --max-num-replicas 1998N --target-cpu-utilization 0.6",
	"export-autoscaling big", "stop-autoscaling many-N", "push queue depth N", "seed wave --trace recent.csv",
	"pause big", "resize big 2N --for 1h", "protect big INSTANCE --for Nh", "adopt big --ignore", "replace big", "rollback big", "resume many-N",
	"delete many-N --yes", "creds viewer reader-N", "creds list", "creds revoke reader-N", "dashboard",
	"backup backup-N.zip", "restore --data restored-N backup-N.zip",
}

var routes = []string{
	"GET /", "GET /healthz", "GET /readyz", "GET /metrics", "POST /api/v1/session", "GET /api/v1/groups", "GET /api/v1/groups/big",
	"GET /api/v1/groups/big/targets", "GET /api/v1/groups/big/file", "GET /api/v1/groups/big/explain", "GET /api/v1/groups/wave/explain?at=1s",
	"GET /api/v1/groups/wave/chart?since=1h", "GET /api/v1/groups/wave/chart?since=7d", "POST /api/v1/groups/wave/whatif?since=7d",
	"GET /api/v1/decisions?after=1", "GET /api/v1/changes",
}

// An input is how much the commands have to work on.
type input struct {
	groups, instances, schedules int
	log, trace                   time.Duration
}

func measureCommands(r *run) error {
	small := input{groups: 1, instances: groupSize, schedules: 1, log: time.Hour, trace: day}
	large := input{r.count(manyGroups), max(groupSize, r.count(10_000)), r.count(128), max(time.Hour, r.period(week)), max(day, r.period(30*day))}
	var columns [2]map[string]time.Duration
	for i, in := range []input{small, large} {
		var err error
		if columns[i], err = r.timeCommands(in); err != nil {
			return err
		}
		r.tearDown()
	}
	r.note("%-80s %9s %9s", fmt.Sprintf("median of %d, in ms", commandTries), "small", "large")
	for _, lines := range [][]string{routes, commandLines} {
		for _, line := range lines {
			r.note("%-80s %9s %9s", line, digits(ms(columns[0][line])), digits(ms(columns[1][line])))
		}
	}
	return nil
}

func (r *run) timeCommands(in input) (map[string]time.Duration, error) {
	dir, err := os.MkdirTemp(r.dir, "")
	if err != nil {
		return nil, err
	}
	defer func(outer string) { r.dir = outer }(r.dir)
	r.dir = dir
	p, err := r.newPlane(setting{})
	if err != nil {
		return nil, err
	}
	err = p.writeHistory(append(p.quietPasts(in.groups, 15*time.Minute),
		past{file: p.groupFile("big", in.instances), size: in.instances, length: 15 * time.Minute}, past{file: waveGroup, size: 40, wave: true, length: in.log}))
	if err == nil {
		err = p.start()
	}
	if err != nil {
		return nil, err
	}
	if err := errors.Join(p.apply(pushGroup), p.writeInputs(in), p.sleep(p.period(costWarmUp))); err != nil {
		return nil, err
	}
	big, err := p.client.Get(p.ctx, "big")
	if err != nil {
		return nil, err
	}
	medians := map[string]time.Duration{}
	note := func(line string, try func(i int) (time.Duration, error)) {
		times, failed := repeat(commandTries, try)
		if err = errors.Join(err, failed); failed == nil {
			medians[line] = quantile(times, 0.5)
		}
	}
	for _, route := range routes {
		note(route, func(int) (time.Duration, error) { return p.timeRoute(route) })
	}
	for _, line := range commandLines {
		note(line, func(i int) (time.Duration, error) {
			return p.timeCommand(strings.Fields(strings.NewReplacer("INSTANCE", big.Instances[0].Name, "N", strconv.Itoa(i+1)).Replace(line)), i)
		})
	}
	return medians, err
}

func (p *plane) writeInputs(in input) error {
	export, err := p.export("wave")
	if err != nil {
		return err
	}
	var schedules strings.Builder
	for i := range in.schedules {
		fmt.Fprintf(&schedules, "    s%d: {minRequiredReplicas: 2, schedule: '%d %d * * MON', timeZone: Europe/Berlin, durationSec: 600}\n", i, i%60, i%24)
	}
	files := map[string]string{
		"wave.yaml": waveGroup, "group.yaml": waveGroup + "  scalingSchedules:\n" + schedules.String(),
		"trace.csv": trace(in.trace, time.Second), "recent.csv": trace(min(in.trace, 3*week), time.Minute),
		"scenario.yaml": fmt.Sprintf("name: steady\nsize: %d\ngroup:\n  autoscalingPolicy: {maxNumReplicas: %[1]d, cpuUtilization: {}}\n"+
			"steps:\n  - {at: 0s, load: {cpu: %g}}\n  - {at: 10m, expect: {targetSize: %[1]d}}\n", in.instances, 0.6*float64(in.instances)),
	}
	for i := 1; i <= commandTries; i++ {
		files[fmt.Sprintf("big-%d.yaml", i)] = p.groupFile("big", 1+i)
	}
	err = os.Rename(export, p.dir+"/wave.jsonl")
	for name, text := range files {
		_, failed := p.write(name, text)
		err = errors.Join(err, failed)
	}
	return err
}

// trace is a daily wave that ends now.
func trace(length, step time.Duration) string {
	text, start := []byte("time,load\n"), time.Now().Add(-length).Truncate(step)
	for at := time.Duration(0); at < length; at += step {
		text = fmt.Appendf(text, "%d,%.2f\n", start.Add(at).Unix(), 20+10*math.Sin(2*math.Pi*float64(at)/float64(day)))
	}
	return string(text)
}

func (p *plane) timeCommand(args []string, try int) (time.Duration, error) {
	cmd := p.tideline(append(args, "--connect-timeout=1m")...)
	switch args[0] {
	case "replace", "rollback":
		// Each needs a provider block that the instances were not made from.
		changed := strings.Replace(p.groupFile("big", 1), "dir: /", fmt.Sprintf("dir: /, config: {%s: %d}", args[0], try), 1)
		if err := p.apply(changed); err != nil {
			return 0, err
		}
	case "watch":
		out, err := cmd.StdoutPipe()
		began := time.Now()
		if err := errors.Join(err, cmd.Start()); err != nil {
			return 0, err
		}
		defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }() // it would last for ever
		_, err = bufio.NewReader(out).ReadString('\n')
		return time.Since(began), err
	}
	return timed(cmd)
}

// timeRoute is the time to the end of the answer, or to a stream's first line.
func (p *plane) timeRoute(route string) (time.Duration, error) {
	var link web.Link
	credential, err := datadir.OwnerCredential(p.data)
	method, path, _ := strings.Cut(route, " ")
	if p.site == "" || strings.HasSuffix(path, "/session") {
		err = errors.Join(err, p.client.Call(p.ctx, api.VerbDashboard, nil, &link))
		p.site, _, _ = strings.Cut(link.URL, "/#")
	}
	fields := map[string]string{"file": waveGroup}
	if strings.HasSuffix(path, "/session") {
		fields = map[string]string{"token": link.URL[strings.LastIndexByte(link.URL, '=')+1:]}
	}
	var body []byte
	if method == http.MethodPost {
		body, _ = json.Marshal(fields) // strings always encode
	}
	request, malformed := http.NewRequestWithContext(p.ctx, method, p.site+path, strings.NewReader(string(body)))
	if err := errors.Join(err, malformed); err != nil {
		return 0, err
	}
	request.SetBasicAuth(credential.User, credential.Password)
	request.Header.Set("Content-Type", "application/json")
	began := time.Now()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	var answer []byte
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		_, err = bufio.NewReader(response.Body).ReadString('\n')
	} else {
		answer, err = io.ReadAll(response.Body)
	}
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %.300s", route, response.Status, answer)
	}
	return time.Since(began), err
}
