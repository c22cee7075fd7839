package forecast

import "math"

// mul rounds a product, which stops the compiler from fusing it with a sum as
// it otherwise does on some CPUs.
func mul(a, b float64) float64 { return float64(a * b) }

func square(x float64) float64 { return mul(x, x) }

// toward moves an average of n values to take in x.
func toward(average, x, n float64) float64 { return average + (x-average)/n }

// A short is the upper half of a float32: the same range, to within 0.4%. It
// keeps the large tables small enough for every checkpoint.
type short uint16

// unseen marks a table's slot that has had no value yet.
const unseen short = 0

func shorten(x float64) short {
	return short((math.Float32bits(float32(x)) + 1<<15) >> 16)
}

// seen shortens a value that is not negative, and keeps 0 apart from unseen by
// storing it as -0.
func seen(x float64) short {
	if s := shorten(x); s != unseen {
		return s
	}
	return 1 << 15
}

func (s short) value() float64 { return float64(math.Float32frombits(uint32(s) << 16)) }

// A mean is a plain average at first, and a moving one once its memory is full.
type mean struct{ Value, Count float64 }

func (m *mean) add(x, memory float64) {
	m.Count = min(m.Count+1, memory)
	m.Value = toward(m.Value, x, m.Count)
}

// slot is the place of a minute in a cycle of slots that are each width minutes long.
func slot(minute int64, width, slots int) int {
	return int(uint64(minute) / uint64(width) % uint64(slots))
}

// Spans of time, in minutes.
const (
	hour = 60
	day  = 24 * hour
	week = 7 * day
)
