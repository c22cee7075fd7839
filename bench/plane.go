//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/datadir"
	"github.com/tideline/tideline/internal/dial"
	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/groupfile"
)

// groupSize is that of the many small groups.
const groupSize = 10

// A setting is how agents reach a control plane. The zero value is how VMs do.
type setting struct{ plain, spread bool }

func (s setting) String() string {
	transport, beat := "TLS", "shared beat"
	if s.plain {
		transport = "no TLS"
	}
	if s.spread {
		beat = "spread out"
	}
	return transport + ", " + beat
}

// A plane is a tideline serve, its data folder and its fleet.
type plane struct {
	*run
	setting
	data  string
	fleet *fleet

	serve  *process
	client *api.Client
	log    *bus.Log
	// site is the dashboard's address, once a route has been asked.
	site string
}

// newPlane does not start serve.
func (r *run) newPlane(s setting) (*plane, error) {
	dir, err := os.MkdirTemp(r.dir, "")
	if err != nil {
		return nil, err
	}
	p := &plane{run: r, setting: s, data: filepath.Join(dir, "data")}
	p.fleet, err = r.startFleet(dir, s.spread)
	return p, err
}

// startPlane returns once every group has its instances, and all of them report.
func (r *run) startPlane(s setting, groups, size int) (*plane, error) {
	p, err := r.newPlane(s)
	if err == nil {
		err = p.start()
	}
	if err == nil {
		err = p.populate(groups, size)
	}
	return p, err
}

// start runs serve, and returns once it answers.
func (p *plane) start() (err error) {
	args := []string{"serve", "--listen", "127.0.0.1:0"}
	if !p.plain {
		args = append(args, "--advertise", "127.0.0.1")
	}
	if p.serve, err = p.spawn(p.tideline(args...)); err != nil {
		return err
	}
	return p.await("serve to answer", 10*time.Millisecond, func() error { return errors.Join(p.serve.alive(), p.connect()) })
}

func (p *plane) connect() error {
	credential, err := datadir.OwnerCredential(p.data)
	if err != nil {
		return err
	}
	options, err := dial.Options(credential)
	if err != nil {
		return err
	}
	conn, err := nats.Connect(credential.URL,
		append(options, nats.CustomInboxPrefix(auth.InboxPrefix(credential.User)), nats.Timeout(time.Minute), nats.NoReconnect())...)
	if err != nil {
		return err
	}
	p.onEnd(conn.Close)
	p.client = api.NewClient(conn, credential.User)
	p.log, err = bus.Open(p.ctx, conn)
	return err
}

func (p *plane) tideline(args ...string) *exec.Cmd {
	cmd := p.command(p.program("tideline"), args...)
	cmd.Env = append(os.Environ(), "TIDELINE_DATA="+p.data, "TIDELINE_CREDS=")
	return cmd
}

func groupName(i int) string { return fmt.Sprintf("group-%04d", i) }

// groupFile has the defaults, and a group of this fleet.
func (p *plane) groupFile(name string, least int) string {
	return fmt.Sprintf(`name: %s
provider:
  exec: {command: [%q, %q], dir: /}
autoscalingPolicy:
  minNumReplicas: %d
  maxNumReplicas: %d
  cpuUtilization: {utilizationTarget: 0.6}
`, name, p.program("relay"), p.fleet.socket, least, schemas.MaxGroupSize)
}

func (p *plane) apply(text string) error {
	file, err := groupfile.Parse("group.yaml", []byte(text))
	if err == nil {
		_, err = p.client.Apply(p.ctx, api.ApplyRequest{Group: file})
	}
	return err
}

// applyAll gives the first groups a minimum size.
func (p *plane) applyAll(groups, least int) error {
	var all errgroup.Group
	all.SetLimit(16)
	for i := range groups {
		all.Go(func() error { return p.apply(p.groupFile(groupName(i), least)) })
	}
	return all.Wait()
}

// populate brings the first groups to a size, and leaves them free to shrink.
func (p *plane) populate(groups, size int) error {
	if err := p.grow(groups, size); err != nil {
		return err
	}
	return p.applyAll(groups, 1)
}

// grow raises the first groups' minimum, and waits until they serve with that many.
func (p *plane) grow(groups, size int) error {
	if err := p.applyAll(groups, size); err != nil {
		return err
	}
	return p.await("the instances to serve", time.Second, func() error { return p.serving(groups, size) })
}

func (p *plane) serving(groups, size int) error {
	summaries, err := p.client.List(p.ctx)
	for _, s := range summaries {
		if strings.HasPrefix(s.Name, "group-") && s.ServingSize >= size {
			groups--
		}
	}
	if groups > 0 {
		return errors.Join(p.serve.alive(), err, fmt.Errorf("%d groups have fewer than %d", groups, size))
	}
	return nil
}

// cost measures serve under its fleet's reports.
func (p *plane) cost(period time.Duration) (usage, error) {
	return p.observe(p.serve, period, p.fleet.sent.Load)
}

// position is the end of the log.
func (p *plane) position() (uint64, error) {
	state, err := p.log.State(p.ctx)
	return state.LastSeq, err
}

// read calls each for the events of a topic that follow a position.
func (p *plane) read(topic schemas.Topic, after uint64, each func(stored time.Time, event schemas.Event)) error {
	return p.log.Read(p.ctx, bus.Query{Subjects: []string{schemas.LogSubject("*", topic)}, After: after}, func(m bus.Message) error {
		record := m.Record()
		if record.Err == nil {
			each(m.Stored, record.Event)
		}
		return record.Err
	})
}

// whenAll waits until each of so many groups has, after a position, an event of
// the topic for which holds is true. It returns when the last of them was stored.
func (p *plane) whenAll(groups int, topic schemas.Topic, after uint64, holds func(schemas.Event) bool) (last time.Time, err error) {
	seen := map[string]bool{}
	err = p.await("a "+string(topic)+" of every group", time.Second, func() error {
		err := p.read(topic, after, func(stored time.Time, event schemas.Event) {
			if after = event.Sequence; !seen[event.Group] && holds(event) {
				seen[event.Group], last = true, stored
			}
		})
		if len(seen) < groups {
			return errors.Join(p.serve.alive(), err, fmt.Errorf("%d of %d have one", len(seen), groups))
		}
		return nil
	})
	return last, err
}

// verify requires that a group's log replays to the same decisions.
func (p *plane) verify(name string) error {
	export, err := p.export(name)
	if err == nil {
		_, err = timed(p.tideline("replay", "--verify", export))
	}
	return err
}

// export returns the path of a file with a group's log.
func (p *plane) export(name string) (string, error) {
	file, err := os.CreateTemp(p.dir, "*.jsonl")
	if err != nil {
		return "", err
	}
	defer file.Close()
	cmd := p.tideline("export", "--connect-timeout=1m", name)
	cmd.Stdout = file
	_, err = timed(cmd)
	return file.Name(), err
}
