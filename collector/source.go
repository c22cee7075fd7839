package collector

import (
	"time"

	"github.com/tideline/tideline/schemas"
)

const (
	// maxValue is above any real metric, and keeps sums finite.
	maxValue = 1e18
	// sparseInterval is the longest that a source may take between values, with a second for jitter.
	sparseInterval = 61 * time.Second
	// maxSamplesPerSecond from one source. The rest are dropped unread.
	maxSamplesPerSecond = 100
	// A sample that took lateBy longer than the quickest of its run is old news.
	lateBy = 10 * time.Second
	// Late samples that keep their pace for steadyFor come from a clock that was paused.
	steadyFor = 3 * time.Second
	// overdueBy is how far a source may fall behind its own pace before its last value is in doubt.
	overdueBy = 4 * time.Second
)

// A meter holds the latest value of one gauge, or the latest rate of one counter.
type meter struct {
	value  float64
	valued bool
	at     schemas.LogTime
	sparse bool
	// pace is the time between values, or 0 until there are two.
	pace time.Duration

	count   float64
	clock   int64
	counted bool
}

func (m *meter) fresh(now schemas.LogTime) bool { return m.valued && now.Sub(m.at) < schemas.Freshness }

// overdue says that a value which is still fresh should have been followed by another.
func (m *meter) overdue(now schemas.LogTime) bool {
	return m.pace > 0 && now.Sub(m.at) > m.pace+overdueBy
}

// usable is false for NaN too.
func usable(value float64) bool { return value >= 0 && value <= maxValue }

func (m *meter) gauge(value float64, now schemas.LogTime) {
	if !usable(value) {
		return
	}
	// One long pause is an outage; only a source that keeps to such a pace is sparse.
	m.sparse = m.valued && now.Sub(m.at) > sparseInterval
	if gap := max(time.Second, now.Sub(m.at)); m.valued && m.pace == 0 {
		m.pace = gap
	} else if m.valued {
		m.pace = min(gap, 2*m.pace)
	}
	m.value, m.valued, m.at = value, true, now
}

// counter takes a count at an instant of the source's clock. The value is its growth a second, times scale.
func (m *meter) counter(count float64, clock int64, scale float64, now schemas.LogTime) {
	if !usable(count) || m.counted && clock == m.clock {
		return
	}
	elapsed := time.Duration(clock-m.clock) * time.Millisecond
	switch {
	case !m.counted || count < m.count || elapsed < 0:
		// The first count of a run, or one after a reset, gives no rate.
	case elapsed >= schemas.Freshness:
		m.sparse = true // a mean over so long says little of the present
	default:
		m.gauge((count-m.count)/elapsed.Seconds()*scale, now)
	}
	m.count, m.clock, m.counted = count, clock, true
}

// read takes a custom metric's value by its type.
func (m *meter) read(kind schemas.TargetType, value float64, clock int64, now schemas.LogTime) {
	switch kind {
	case schemas.DeltaPerSecond:
		m.counter(value, clock, 1, now)
	case schemas.DeltaPerMinute:
		m.counter(value, clock, 60, now)
	default:
		m.gauge(value, now)
	}
}

// A source is one publisher of samples.
type source struct {
	// latest is its last accepted sample, and heard is when that came.
	latest *schemas.Sample
	heard  schemas.LogTime
	// meters has one entry for each signal of the ledger.
	meters []meter

	// offset is the least of arrival less source clock in this run.
	offset     int64
	late       bool
	lateOffset int64
	lateSince  schemas.LogTime

	second   schemas.LogTime
	inSecond int

	// awaited says that the round lacks its sample, and news that one has come since the last round ended.
	onBeat, awaited, news bool
}

func (s *source) fresh(now schemas.LogTime) bool {
	return s.latest != nil && now.Sub(s.heard) < schemas.Freshness
}

func (s *source) withinRate(now schemas.LogTime) bool {
	if second := now / 1000; second != s.second {
		s.second, s.inSecond = second, 0
	}
	s.inSecond++
	return s.inSecond <= maxSamplesPerSecond
}

// accept says whether a sample is news: neither a repeat nor held up on its way.
func (s *source) accept(sample *schemas.Sample, now schemas.LogTime) bool {
	offset := int64(now) - sample.Clock
	switch {
	case s.latest == nil || s.latest.Run != sample.Run:
		s.offset = offset
		for i := range s.meters {
			s.meters[i].counted = false
		}
	case sample.Clock == 0:
	case sample.Clock <= s.latest.Clock:
		return false
	case offset-s.offset > lateBy.Milliseconds():
		// In a backlog each sample is less late than the one before.
		if !s.late || offset < s.lateOffset-time.Second.Milliseconds() {
			s.late, s.lateOffset, s.lateSince = true, offset, now
		}
		if now.Sub(s.lateSince) < steadyFor {
			return false
		}
		s.offset = offset
	default:
		// Creeping up a millisecond a sample follows a clock that runs slow.
		s.offset = min(s.offset+1, offset)
	}
	s.onBeat = s.latest != nil && s.latest.Run == sample.Run && sample.Clock > 0 && sample.Clock-s.latest.Clock < beatGap.Milliseconds()
	s.latest, s.heard, s.late = sample, now, false
	return true
}
