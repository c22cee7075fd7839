package forecast

import "math"

const (
	// deviations is the margin, in root mean squares of the overshoot.
	deviations = 3.0
	// largestError caps one error, in average loads, so that the first load after a long idle time does not fill the memory.
	largestError = 10
	// errorMemory is in minutes.
	errorMemory = 3 * day
	// recentShare is the weight of the last hour's errors beside the long memories.
	recentShare = 0.05
	// bandPrior is how many minutes it takes for a band's own errors to count as much as everyone's.
	bandPrior = 30
	// noiseContrast is the contrast at which a cycle of errors is half believed.
	noiseContrast = 1.5
	// hourlyTrust and dailyTrust are the most that each cycle of errors may take off a calm time.
	hourlyTrust = 0.9
	dailyTrust  = 0.6
)

// bandEdges divide the expected load, in average loads, into bands whose errors
// are kept apart: an idle service is surprised in other ways than a busy one.
var bandEdges = [...]float64{0.1, 0.4, 0.7, 1, 1.4, 2, 3}

func band(expected, unit float64) (i uint8) {
	for _, edge := range bandEdges {
		if expected > mul(edge, unit) {
			i++
		}
	}
	return i
}

// overshoots remembers by how much, and when, the load's peaks have exceeded the
// expected load. All values are mean squares, in average loads.
type overshoots struct {
	Overall, Recent mean
	Bands           [len(bandEdges) + 1]mean
	Hourly          [hour]short
	Daily           [daySlots]short
	// HourlyShape and DailyShape describe the two tables as of the last review.
	HourlyShape, DailyShape shape
}

// A shape says how much a table of errors has to tell.
type shape struct {
	Average float64
	// Belief is near 0 when the slots differ no more than chance makes them, and near 1 when a few hold all the errors.
	Belief float64
}

func shapeOf(table []short) shape {
	var count, sum, squares float64
	for _, s := range table {
		if s != unseen {
			count++
			sum += s.value()
			squares += square(s.value())
		}
	}
	if sum == 0 {
		return shape{}
	}
	contrast := square(mul(squares, count)/square(sum) - 1)
	return shape{Average: sum / count, Belief: contrast / (contrast + noiseContrast*noiseContrast)}
}

// factor is how much riskier than the average some slots of the table are.
func (s shape) factor(trust float64, slots ...short) float64 {
	if s.Average == 0 {
		return 1
	}
	var sum float64
	for _, slot := range slots {
		if slot == unseen {
			sum++
		} else {
			sum += slot.value() / s.Average
		}
	}
	return 1 + mul(mul(trust, s.Belief), sum/float64(len(slots))-1)
}

// learn takes in a minute's overshoot. The long memories get the believed one, which leaves a freak day out.
func (o *overshoots) learn(minute, history int64, band uint8, actual, believed float64) {
	squared := func(overshoot float64) float64 { return square(min(max(overshoot, 0), largestError)) }
	o.Recent.add(squared(actual), hour)
	v := squared(believed)
	o.Overall.add(v, errorMemory)
	o.Bands[band].add(v, errorMemory)
	update := func(s *short, count int64) {
		old := s.value()
		if *s == unseen {
			old = o.Overall.Value
		}
		*s = seen(toward(old, v, float64(count)))
	}
	update(&o.Hourly[slot(minute, 1, hour)], min(history/hour+2, hoursRemembered))
	update(&o.Daily[slot(minute, slotMinutes, daySlots)], slotMinutes*min(history/day+2, daysRemembered))
}

func (o *overshoots) review() {
	o.HourlyShape, o.DailyShape = shapeOf(o.Hourly[:]), shapeOf(o.Daily[:])
}

// margin is the overshoot to prepare for at a minute, in average loads.
func (o *overshoots) margin(minute int64, band uint8) float64 {
	own := o.Bands[band]
	variance := (mul(own.Value, own.Count) + mul(o.Overall.Value, bandPrior)) / (own.Count + bandPrior)
	// What comes at about the same minute of each hour may come a little early.
	variance = mul(variance, o.HourlyShape.factor(hourlyTrust,
		o.Hourly[slot(minute, 1, hour)], o.Hourly[slot(minute+1, 1, hour)], o.Hourly[slot(minute+2, 1, hour)]))
	variance = mul(variance, o.DailyShape.factor(dailyTrust, o.Daily[slot(minute+1, slotMinutes, daySlots)]))
	return mul(deviations, math.Sqrt(variance+mul(recentShare, o.Recent.Value)))
}
