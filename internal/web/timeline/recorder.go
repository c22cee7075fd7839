package timeline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/rs/zerolog"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/schemas"
)

const (
	// watchedGroups is how many groups have their last hour in memory, window by window.
	watchedGroups = 32
	// logReaders bounds the folds of the log that charts run at once.
	logReaders = 2
	// trendSteps bounds a Trend, and trendBytes is the end of a file that holds one.
	trendSteps = 48
	trendBytes = 12 << 10
	trimPeriod = 10 * time.Minute
)

// Recorder follows a mirror, and answers for charts. It is safe for concurrent use.
type Recorder struct {
	// Patience is how long one chart waits for minutes that the files lack. Default 2 s.
	Patience time.Duration

	mirror   *stage.Mirror
	files    folder
	logger   zerolog.Logger
	readers  chan struct{}
	unlisten func()

	mu      sync.Mutex
	tracks  map[string]*track
	watched *simplelru.LRU[string, *recent]
}

// A track is what is in memory of every group.
type track struct {
	summer
	// whole says that the open minute has been heard from its start.
	whole     bool
	unwritten []point
	trend     Trend
}

// Trend is the changes of a group's target size in about the last hour: Unix seconds and size, oldest first.
type Trend [][2]int64

func (t Trend) add(at int64, size int32) Trend {
	if len(t) == 0 || t[len(t)-1][1] != int64(size) {
		t = append(t, [2]int64{at, int64(size)})
	}
	for len(t) > trendSteps || len(t) > 1 && t[1][0] <= at-hour {
		t = slices.Delete(t, 0, 1)
	}
	return t
}

// NewRecorder starts to listen to a mirror that was loaded with decider.NewFollower.
// It keeps its files in dir. Call Run.
func NewRecorder(mirror *stage.Mirror, dir string, logger zerolog.Logger) *Recorder {
	r := &Recorder{
		mirror: mirror, files: folder(dir), logger: logger, readers: make(chan struct{}, logReaders),
		Patience: 2 * time.Second, tracks: map[string]*track{},
	}
	r.watched, _ = simplelru.NewLRU[string, *recent](watchedGroups, nil) // the size is valid
	r.unlisten = mirror.Listen(r.hear)
	return r
}

// Run writes the minutes that have passed, and removes those that have left the log, until ctx ends.
func (r *Recorder) Run(ctx context.Context) {
	defer r.unlisten()
	r.recallTrends(ctx)
	trimmed := time.Now()
	for running := true; running; {
		running = stage.Sleep(ctx, time.Minute)
		err := r.flush()
		if running && time.Since(trimmed) > trimPeriod {
			trimmed, err = time.Now(), errors.Join(err, r.trim(ctx))
		}
		if err != nil {
			r.logger.Warn().Err(err).Msg("cannot keep the charts' files; charts will read the log instead")
		}
	}
}

func (r *Recorder) hear(g *stage.Group, record group.Record, setAside error) {
	if setAside != nil {
		return
	}
	var p point
	var shown, exists, born bool
	g.Read(func(replica *group.Replica, _ schemas.LogTime) {
		p, shown = look(replica, record)
		exists, born = replica.Exists(), replica.Born == record.Sequence
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case !exists:
		delete(r.tracks, g.Name)
	case born:
		r.track(g.Name).whole = record.Data.(*schemas.Spec).Revision == 1 // else its minute may have an earlier group of the name
	case shown:
		t := r.track(g.Name)
		if closed, ok := t.add(&p); ok {
			if t.whole {
				t.unwritten = append(t.unwritten, closed)
			}
			t.whole = true
		}
		t.trend = t.trend.add(p.At, p.Sizes[target])
		if watched, ok := r.watched.Peek(g.Name); ok {
			watched.add(p)
		}
	}
}

func (r *Recorder) track(name string) *track {
	if r.tracks[name] == nil {
		r.tracks[name] = new(track)
	}
	return r.tracks[name]
}

// flush lets go of a minute only after its write, so that a reader finds it in one place or the other.
func (r *Recorder) flush() (failure error) {
	for _, g := range r.mirror.Groups() {
		r.mu.Lock()
		t := cmp.Or(r.tracks[g.Name], new(track))
		minutes := t.unwritten
		r.mu.Unlock()
		failure = cmp.Or(r.files.write(g.Name, minutes), failure)
		r.mu.Lock()
		t.unwritten = append([]point(nil), t.unwritten[len(minutes):]...)
		r.mu.Unlock()
	}
	return failure
}

func (r *Recorder) trim(ctx context.Context) error {
	state, err := r.mirror.Log().State(ctx)
	if err != nil {
		return err
	}
	return r.files.trim(state.FirstTime)
}

// inMemory are a group's minutes that may not be in its files.
func (r *Recorder) inMemory(name string) []point {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.tracks[name]
	if t == nil || t.open.Count == 0 {
		return nil
	}
	return append(slices.Clone(t.unwritten), t.open.clone())
}

// Trend is a group's, as far as it is known without reading the log.
func (r *Recorder) Trend(name string) Trend {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(cmp.Or(r.tracks[name], new(track)).trend)
}

// recallTrends puts the hour before this process started in front of each trend.
func (r *Recorder) recallTrends(ctx context.Context) {
	now := time.Now().Unix()
	for _, g := range r.mirror.Groups() {
		var minutes []*point
		for start := floor(now-hour, day); start <= now && ctx.Err() == nil; start += day {
			// A file that cannot be read only makes the sparkline shorter.
			_ = r.files.read(g.Name, start, trendBytes, func(p *point) {
				if p.Count > 0 && p.At >= now-hour && p.At <= now {
					minutes = append(minutes, p)
				}
			})
		}
		if len(minutes) == 0 {
			continue
		}
		slices.SortFunc(minutes, func(a, b *point) int { return cmp.Compare(a.At, b.At) })
		var trend Trend
		for _, p := range minutes {
			trend = trend.add(p.At, p.Sizes[target])
		}
		r.mu.Lock()
		t := r.track(g.Name)
		for _, step := range t.trend {
			trend = trend.add(step[0], int32(step[1]))
		}
		t.trend = trend
		r.mu.Unlock()
	}
}
