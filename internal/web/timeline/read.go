package timeline

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/replay"
	"github.com/tideline/tideline/schemas"
)

const (
	// detailedSpan is the longest chart that is drawn from single windows.
	detailedSpan = hour
	// settled is the age from which a minute can get no more events.
	settled = 2 * minute
)

// Chart is a group between two times. It starts no earlier than the group's log, and ends no later than now.
func (r *Recorder) Chart(ctx context.Context, name string, since, until time.Time) (*Chart, error) {
	now := time.Now().Unix()
	from, to := max(0, since.Unix()), min(until.Unix(), now)
	if to-from > detailedSpan {
		first, err := r.firstWindow(ctx, name, to)
		if err != nil {
			return nil, err
		}
		from = max(from, first)
	}
	from = min(from, to)
	if to-from > detailedSpan {
		c := newCanvas(from, to, minute)
		err := r.drawMinutes(ctx, name, c, now)
		return c.chart(), err
	}
	points, err := r.windows(ctx, name, from, to, now)
	if len(points) > 0 {
		from = min(max(from, points[0].At), to) // a young group gets finer steps
	}
	c := newCanvas(from, to, 1)
	c.drawAll(points)
	return c.chart(), err
}

// firstWindow is the time of a group's oldest window, or else otherwise.
func (r *Recorder) firstWindow(ctx context.Context, name string, otherwise int64) (int64, error) {
	message, found, err := r.mirror.Log().Next(ctx, schemas.LogSubject(name, schemas.TopicWindow), 1)
	if err != nil || !found {
		return otherwise, err
	}
	if record := message.Record(); record.Err == nil && record.Time.Unix() > 0 {
		return record.Time.Unix(), nil
	}
	return message.Stored.Unix(), nil
}

// A recent is the last hour of a group that somebody watches. It has every look from since on.
type recent struct {
	since  int64
	points []point
}

func (w *recent) add(p point) {
	if n := len(w.points); n > 0 && p.sequence <= w.points[n-1].sequence {
		return // a fold of the log has run ahead of the mirror
	}
	w.points = appendLook(w.points, p)
	oldest := p.At - detailedSpan - settled
	for len(w.points) > detailedSpan+settled+1 || w.points[0].At < oldest {
		w.since, w.points = max(w.since, w.points[0].At+1), w.points[1:]
	}
}

// windows are the looks between two times, and perhaps later ones.
func (r *Recorder) windows(ctx context.Context, name string, from, to, now int64) ([]point, error) {
	if from < now-detailedSpan-minute {
		return r.readWindows(ctx, name, from, to)
	}
	r.mu.Lock()
	watched, ok := r.watched.Get(name)
	if !ok {
		watched = &recent{since: math.MaxInt64}
		r.watched.Add(name, watched)
	}
	known := watched.since <= from
	r.mu.Unlock()
	var read []point
	if !known {
		var err error
		if read, err = r.readWindows(ctx, name, from, math.MaxInt64); err != nil {
			return nil, err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !known && watched.since > from {
		heard := watched.points
		*watched = recent{since: from, points: read}
		for _, p := range heard {
			watched.add(p)
		}
	}
	return slices.DeleteFunc(slices.Clone(watched.points), func(p point) bool { return p.At < from }), nil
}

func (r *Recorder) readWindows(ctx context.Context, name string, from, to int64) (points []point, err error) {
	err = r.fold(ctx, name, from, func(p point) bool {
		if p.At <= to {
			points = appendLook(points, p)
		}
		return p.At <= to
	})
	return points, err
}

// fold calls each with the looks from a time on, for as long as it returns true.
func (r *Recorder) fold(ctx context.Context, name string, from int64, each func(point) bool) error {
	select {
	case r.readers <- struct{}{}:
		defer func() { <-r.readers }()
	case <-ctx.Done():
		return ctx.Err()
	}
	var replica *group.Replica
	err := r.mirror.Log().History(ctx, name, time.Unix(from, 0), time.Time{}, func(message bus.Message) (err error) {
		record := message.Record()
		if replica == nil {
			replica, err = replay.Start(record)
			return err
		}
		if folded := replica.Apply(record) == nil; folded && record.Time.Unix() >= from {
			if p, shown := look(replica, record); shown && !each(p) {
				return bus.ErrStop
			}
		}
		return nil
	})
	if errors.Is(err, bus.ErrNoHistory) {
		return nil
	}
	return err
}

// A gap is some minutes that the files lack, from one up to another.
type gap struct{ from, to int64 }

func (r *Recorder) drawMinutes(ctx context.Context, name string, c *canvas, now int64) error {
	var gaps []gap
	inMemory := r.inMemory(name)
	for start := floor(c.from, day); start <= c.to; start += day {
		var minutes [day / minute]*point
		place := func(p *point) {
			if i := (p.At - start) / minute; p.At >= start && p.At < start+day && (minutes[i] == nil || p.Count > minutes[i].Count) {
				minutes[i] = p
			}
		}
		if err := r.files.read(name, start, math.MaxInt64, place); err != nil {
			r.logger.Warn().Err(err).Msg("cannot read a chart's file; reading the log instead")
		}
		for i := range inMemory {
			place(&inMemory[i])
		}
		for i, p := range minutes {
			switch at := start + int64(i)*minute; {
			case at+minute <= c.from || at > c.to:
			case p != nil:
				c.draw(p)
			case at+minute > now-settled:
			case len(gaps) > 0 && gaps[len(gaps)-1].to == at:
				gaps[len(gaps)-1].to += minute
			default:
				gaps = append(gaps, gap{at, at + minute})
			}
		}
	}
	deadline := time.Now().Add(r.Patience)
	for i, g := range slices.Backward(gaps) {
		reached, err := r.fill(ctx, name, g, deadline, c)
		if c.partial = reached < g.to || i > 0 && time.Now().After(deadline); err != nil || c.partial {
			return err
		}
	}
	return nil
}

// fill folds a gap from the log into the files and the canvas. It does at
// least one minute of it, and stops at the deadline.
func (r *Recorder) fill(ctx context.Context, name string, g gap, deadline time.Time, c *canvas) (reached int64, err error) {
	var minutes []point
	store := func() {
		if err := r.files.write(name, minutes); err != nil {
			r.logger.Warn().Err(err).Msg("cannot write a chart's file")
		}
		c.drawAll(minutes)
		minutes = minutes[:0]
	}
	defer store()
	reached = g.from
	keep := func(p point) {
		if minutes, reached = append(minutes, p), reached+minute; len(minutes) == day/minute {
			store()
		}
	}
	skipTo := func(at int64) {
		for reached < min(at, g.to) {
			keep(point{At: reached})
		}
	}
	finish := func(closed point) {
		if skipTo(closed.At); closed.At == reached && reached < g.to {
			keep(closed)
		}
	}
	var sums summer
	late := false
	err = r.fold(ctx, name, g.from, func(p point) bool {
		if closed, ok := sums.add(&p); ok {
			finish(closed)
			late = time.Now().After(deadline)
		}
		return !late && p.At < g.to
	})
	if err == nil && !late {
		finish(sums.open)
		skipTo(g.to)
	}
	return reached, err
}
