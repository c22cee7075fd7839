package vm

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/rs/zerolog"

	"github.com/tideline/tideline/internal/proc"
	"github.com/tideline/tideline/schemas"
)

// desk shares a duty between the local API and the beat, and keeps its claims in a file.
type desk struct {
	log  zerolog.Logger
	path string
	boot string
	// saving orders writes of the file without holding up the beat.
	saving sync.Mutex

	mu   sync.Mutex
	duty duty
	// directed is closed and replaced with each directive.
	directed chan struct{}
}

// saved is the content of the file. Claims end with the boot, as the application does.
type saved struct {
	Boot   string `json:"boot"`
	Claims claims `json:"claims"`
}

// openDesk keeps no file if path is empty.
func openDesk(path string, log zerolog.Logger) *desk {
	d := &desk{log: log, path: path, directed: make(chan struct{})}
	d.boot, _ = proc.BootID() // without it, all boots look alike
	var last saved
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &last)
	}
	if err == nil && last.Boot == d.boot {
		// An application that was waiting on the last agent needs time to come back.
		d.duty.claims, d.duty.asked = last.Claims, time.Now()
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.Warn().Err(err).Str("file", path).Msg("cannot restore what the application said")
	}
	return d
}

// save does not sync: the file need only outlive the agent, and a worker may say busy for every job.
func (d *desk) save(c claims) error {
	data, _ := json.Marshal(saved{d.boot, c}) // plain data, which always encodes
	if err := os.WriteFile(d.path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(d.path+".new", d.path)
}

func (d *desk) follow(directive schemas.Directive) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if directive.Draining != d.duty.draining {
		d.log.Info().Bool("draining", directive.Draining).Int("drainSec", directive.DrainSec).Msg("the drain notice changed")
	}
	d.duty.direct(time.Now(), directive.Draining, time.Duration(directive.DrainSec)*time.Second)
	close(d.directed)
	d.directed = make(chan struct{})
}

func (d *desk) fill(sample *schemas.Sample) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	sample.Busy, sample.ProtectSec = d.duty.occupied(now), d.duty.status(now).ProtectSec
}

// change applies what the application says.
func (d *desk) change(apply func(*duty)) Status {
	d.saving.Lock()
	defer d.saving.Unlock()
	d.mu.Lock()
	before, first := d.duty.claims, d.duty.asked.IsZero()
	apply(&d.duty)
	after, status := d.duty.claims, d.duty.status(time.Now())
	first = first && !d.duty.asked.IsZero()
	d.mu.Unlock()
	if d.path != "" && (after != before || first) {
		if err := d.save(after); err != nil {
			d.log.Warn().Err(err).Msg("a restart of the agent would forget what the application said")
		}
	}
	return status
}

// notice returns once the instance drains or ctx ends.
func (d *desk) notice(ctx context.Context) Status {
	d.change(func(duty *duty) {
		duty.waiters++
		duty.ask(time.Now())
	})
	d.mu.Lock()
	defer d.mu.Unlock()
	for !d.duty.draining && ctx.Err() == nil {
		directed := d.directed
		d.mu.Unlock()
		select {
		case <-directed:
		case <-ctx.Done():
		}
		d.mu.Lock()
	}
	d.duty.waiters--
	d.duty.ask(time.Now())
	return d.duty.status(time.Now())
}
