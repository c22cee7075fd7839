//go:build linux

package main

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/collector"
	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/datadir"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/serve"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/groupfile"
)

const day = 24 * time.Hour

// A past is what one group has been through when serve first starts.
type past struct {
	file string
	size int
	// wave makes the load rise and fall by half each day, in a group whose machines follow its recommendation.
	wave   bool
	length time.Duration
}

// writeHistory fills the data folder's log up to now, on a fast clock. The
// collector's windower, the decider and its checkpoints make the events, and
// they are stored as serve stores them, but without fsync.
func (p *plane) writeHistory(pasts []past) error {
	dir, err := datadir.Open(p.data)
	if err != nil {
		return err
	}
	defer dir.Close()
	broker, _, err := auth.NewServer(&server.Options{
		ServerName: "tideline", DontListen: true, NoSigs: true, NoLog: true, MaxPayload: bus.MaxPayload, JetStream: true, StoreDir: dir.Path(),
	}, dir.Secret, serve.Verbs, zerolog.Nop())
	if err != nil {
		return err
	}
	broker.Start()
	defer broker.WaitForShutdown()
	defer broker.Shutdown()
	if !broker.ReadyForConnections(time.Minute) {
		return errors.New("the NATS server did not start")
	}
	conn, err := nats.Connect("", nats.InProcessServer(broker), nats.Timeout(time.Minute), nats.CustomInboxPrefix(auth.ControlInbox),
		nats.UserInfo(auth.TheControl.User(), auth.Secret(dir.Secret).Password(auth.TheControl)))
	if err != nil {
		return err
	}
	defer conn.Close()
	log, err := bus.Create(p.ctx, conn, bus.Options{})
	if err != nil {
		return err
	}
	end, longest := time.Now().UTC(), time.Duration(0)
	writers := make([]*historian, len(pasts))
	for i, past := range pasts {
		writers[i] = &historian{past: past, plane: p, log: log, installation: dir.ID, began: end.Add(-past.length), claims: map[schemas.Role]uint64{}}
		longest = max(longest, past.length)
	}
	// The groups keep in step, so that their events are interleaved as in a real log.
	const step = time.Minute
	for left := longest; left > 0; {
		left = max(0, left-step)
		var all errgroup.Group
		for _, h := range writers {
			if h.length > left {
				all.Go(func() error { return h.advance(h.length - left) })
			}
		}
		if err := all.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// A historian writes one group's past.
type historian struct {
	past
	plane        *plane
	log          *bus.Log
	installation string

	replica    *group.Replica
	windower   collector.Windower
	claims     map[schemas.Role]uint64
	written    int
	began      time.Time
	elapsed    time.Duration
	checkpoint time.Duration
}

// now has the few milliseconds by which a real timer is late.
func (h *historian) now() time.Duration { return h.elapsed + rand.N(4*time.Millisecond) }

func (h *historian) advance(until time.Duration) (err error) {
	if h.replica == nil {
		err = h.create()
	}
	reading := collector.Reading{Signals: make([]collector.SignalReading, 1)}
	for ; h.elapsed < until && err == nil; h.elapsed += time.Second {
		size, load := h.size, usualLoad*float64(h.size)
		if h.wave {
			size, load = h.replica.Target, load*(1+math.Sin(2*math.Pi*float64(h.elapsed)/float64(day))/2)
		}
		load *= 1 + loadNoise/math.Sqrt(float64(size))*rand.NormFloat64()
		reading.Members, reading.Serving, reading.Warm = size, size, size
		reading.Signals[0] = collector.SignalReading{Present: true, Total: min(load, float64(size)), Reporting: size, WarmReporting: size}
		if window := h.windower.Add(schemas.LogTime(0).Add(h.now()), &reading); window != nil {
			err = errors.Join(h.append(schemas.RoleCollector, window), h.decide())
		}
	}
	return err
}

func (h *historian) create() error {
	file, err := groupfile.Parse("group.yaml", []byte(h.file))
	if err != nil {
		return err
	}
	h.replica = &group.Replica{State: group.New(file.Name), Follower: decider.New()}
	spec := &schemas.Spec{Action: schemas.ActionApply, Revision: 1, By: auth.TheOwner.User(), Group: file, Template: file.Provider.TemplateID(), Size: &h.size}
	err = h.append("", spec)
	for _, role := range []schemas.Role{schemas.RoleCollector, schemas.RoleDecider, schemas.RoleActuator} {
		err = errors.Join(err, h.append("", &schemas.Claim{Role: role, Writer: "bench"}))
		h.claims[role] = h.replica.Position
	}
	if err := errors.Join(err, h.decide()); err != nil {
		return err
	}
	if h.windower.Sync(h.replica.State); !h.replica.Managed() {
		return nil
	}
	made, pool := new(schemas.Instances), h.plane.fleet.pool(file.Name)
	for range h.size {
		token := fmt.Sprintf("%012x", rand.Uint64()>>16)
		i := schemas.Instance{
			Name: file.Name + "-" + token[:8], Incarnation: token, State: schemas.Running, Since: 1, Cause: schemas.CauseResize,
			Template: spec.Template, Address: "127.0.0.1", Started: 1, Reported: true, Ready: true,
		}
		made.Changes = append(made.Changes, i)
		identity := provider.Identity{Name: i.Name, Incarnation: token, Installation: h.installation}
		pool.add(provider.Instance{Identity: identity, Template: i.Template, Address: i.Address})
	}
	return h.append(schemas.RoleActuator, made)
}

func (h *historian) decide() error {
	if decision, due := decider.Of(h.replica).Decide(h.replica.State); due {
		if err := h.store(schemas.RoleDecider, decision); err != nil {
			return err
		}
	}
	if h.elapsed < h.checkpoint {
		return nil
	}
	h.checkpoint = h.elapsed + stage.CheckpointPeriod - rand.N(stage.CheckpointPeriod/4)
	checkpoint, err := h.replica.Checkpoint()
	if err != nil {
		return err
	}
	return h.append(schemas.RoleDecider, checkpoint)
}

func (h *historian) append(role schemas.Role, data schemas.Data) error {
	h.written++
	id := strconv.FormatUint(h.claims[role], 10) + "." + strconv.Itoa(h.written)
	return h.store(role, schemas.Event{ID: id, Group: h.replica.Name, Time: h.began.Add(h.now()).Truncate(time.Millisecond), Data: data})
}

func (h *historian) store(role schemas.Role, event schemas.Event) error {
	var fence bus.Fence
	if role != "" {
		fence = bus.Fence{Subject: schemas.LogSubject(event.Group, schemas.ClaimTopic(role)), Sequence: h.claims[role]}
	}
	sequence, err := h.log.Append(h.plane.ctx, event, fence)
	if err != nil {
		return err
	}
	return h.replica.Apply(group.NewRecord(event, sequence))
}
