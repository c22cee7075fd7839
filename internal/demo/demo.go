// Package demo runs a whole Tideline in a temporary folder, and sends a wave of
// real HTTP load at a group of real worker processes.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/rs/zerolog"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/proc"
	"github.com/tideline/tideline/internal/serve"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/schemas"
)

// Group is the name of the demo's group.
const Group = "web"

// startTimeout bounds the wait for the first worker.
const startTimeout = time.Minute

// Report is what a demo saw. Sizes count the instances that served.
type Report struct {
	// Complete says that a whole wave has passed.
	Complete  bool  `json:"complete"`
	FirstSize int   `json:"firstSize"`
	PeakSize  int   `json:"peakSize"`
	LastSize  int   `json:"lastSize"`
	Decisions int   `json:"decisions"`
	Served    int64 `json:"served"`
	Failed    int64 `json:"failed"`
}

type show struct {
	server    *serve.Server
	screen    *screen
	wave      wave
	decisions chan *schemas.Decision
	report    Report
}

// Run shows the demo on out, for a duration or until ctx ends, and then removes
// all that it started. It fails unless the group served the load and followed it.
func Run(ctx context.Context, duration time.Duration, dashboard serve.HTTP, out io.Writer) (report Report, err error) {
	if err := proc.Supported(); err != nil {
		return report, fmt.Errorf("the demo: %w", err)
	}
	dir, err := os.MkdirTemp("", "tideline-demo-")
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if dir, err = filepath.Abs(dir); err != nil {
		return report, err
	}
	leash := flock.New(filepath.Join(dir, "demo.lock"))
	if err := leash.Lock(); err != nil {
		return report, err
	}
	defer leash.Close()
	instances := &fleet{groups: map[string]provider.Provider{}}
	defer func() { err = errors.Join(err, instances.end()) }()

	s := &show{screen: newScreen(out), wave: wave(max(duration, ShortestWave)), decisions: make(chan *schemas.Decision, 256)}
	logs := zerolog.ConsoleWriter{Out: s.screen, NoColor: true, TimeFormat: time.TimeOnly}
	// The server outlasts an interrupt, so that the show ends before it does.
	s.server, err = serve.Start(context.WithoutCancel(ctx), serve.Config{
		Data: dir, Network: serve.Network{Listen: "127.0.0.1:0"}, HTTP: dashboard, Open: instances.open,
		Logger: zerolog.New(logs).Level(zerolog.WarnLevel).With().Timestamp().Logger(),
	})
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, s.server.Close()) }()
	defer s.server.Mirror.Listen(s.hear)()
	if err = s.begin(ctx, dir, leash.Path()); err == nil {
		err = s.play(ctx, duration)
	} else if ctx.Err() != nil {
		err = nil
	}
	return s.report, err
}

func (s *show) hear(_ *stage.Group, record group.Record, setAside error) {
	if decision, ok := record.Data.(*schemas.Decision); ok && setAside == nil && record.Group == Group {
		select {
		case s.decisions <- decision:
		default: // the terminal is stopped, which must not stop the log
		}
	}
}

// begin applies the group, and returns once it serves.
func (s *show) begin(ctx context.Context, dir, leash string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	file := s.wave.group([]string{self, WorkerCommand, "${PORT}", leash}, dir)
	s.screen.introduce(file, dir)
	if s.server.Web != nil {
		link, err := s.server.Web.NewLink(s.server.Owner().User)
		if err != nil {
			return err
		}
		fmt.Fprintf(s.screen, "Or watch it in a browser; the link signs in once:\n  %s\n\n", link.URL)
	}
	if _, err := s.server.API.Apply(ctx, s.server.Owner().User, api.ApplyRequest{Group: file}); err != nil {
		return err
	}
	for deadline := time.Now().Add(startTimeout); ; {
		detail, err := api.Get(ctx, s.server.Mirror, Group)
		switch {
		case err != nil:
			return err
		case detail.ServingSize > 0:
			s.report.FirstSize, s.report.PeakSize, s.report.LastSize = detail.ServingSize, detail.ServingSize, detail.ServingSize
			return nil
		case time.Now().After(deadline) || !stage.Sleep(ctx, 100*time.Millisecond):
			return fmt.Errorf("no worker began to serve within %v: %v", startTimeout, detail.StatusDetails)
		}
	}
}

func (s *show) play(ctx context.Context, duration time.Duration) error {
	load, start := &traffic{group: s.server.Mirror.Group(Group)}, time.Now()
	playing, stop := context.WithTimeout(ctx, duration)
	var sending sync.WaitGroup
	sending.Go(func() { load.run(playing, s.wave, start) })
	err := s.follow(playing, start, load)
	stop()
	sending.Wait()
	s.screen.close()
	r := &s.report
	r.Complete, r.Served, r.Failed = ctx.Err() == nil && duration >= ShortestWave, load.served.Load(), load.failed.Load()
	switch {
	case err != nil:
		return err
	case r.Failed*100 > r.Served:
		return fmt.Errorf("%d of %d requests failed, the last with: %w", r.Failed, r.Failed+r.Served, *load.lastFailure.Load())
	case r.Complete && r.PeakSize <= r.FirstSize:
		return errors.New("the group did not grow with its load; is this machine too busy to give it a third of a core?")
	case r.Complete && r.LastSize >= r.PeakSize:
		return errors.New("the group did not shrink after its load")
	}
	return nil
}

// follow shows each decision as it comes, and the group once a second.
func (s *show) follow(ctx context.Context, start time.Time, load *traffic) error {
	seconds := time.NewTicker(time.Second)
	defer seconds.Stop()
	served, at := int64(0), start
	for {
		select {
		case <-ctx.Done():
			return nil
		case decision := <-s.decisions:
			s.report.Decisions++
			s.screen.decision(time.Since(start), decision)
		case <-seconds.C:
			detail, err := api.Get(context.WithoutCancel(ctx), s.server.Mirror, Group) // the last frame stays, so it must be whole
			if err != nil {
				return err
			}
			s.report.LastSize, s.report.PeakSize = detail.ServingSize, max(s.report.PeakSize, detail.ServingSize)
			total, now := load.served.Load(), time.Now()
			s.screen.frame(frame{elapsed: now.Sub(start), length: time.Duration(s.wave), rate: float64(total-served) / now.Sub(at).Seconds(), Detail: detail})
			served, at = total, now
		}
	}
}
