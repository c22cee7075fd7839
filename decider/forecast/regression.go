package forecast

// The inputs of the regression. Each is a difference of two loads, so with no
// weights the forecast is that the load stays as it is.
const (
	inputLatest = iota
	inputQuarterHour
	inputHour
	inputHours
	inputHourlyRise
	inputDailyRise
	inputWeeklyRise
	inputUsual
	inputCount
)

const (
	// regressionMemory is in examples, of which there is one a minute.
	regressionMemory = 3 * day
	// ridge and prior pull the weights towards 0: the first where inputs
	// resemble one another, the second while an input has hardly moved.
	ridge = 0.002
	prior = 0.05
	// sweeps is how often a refit adjusts each weight. It starts from the last fit.
	sweeps = 5
)

type inputs [inputCount]short

// regression is least squares with a fading memory.
type regression struct {
	// Products is the lower triangle, row by row, of the sums of input times input.
	Products [inputCount * (inputCount + 1) / 2]float32
	// Outcomes is the sums of input times outcome.
	Outcomes [inputCount]float32
	Weights  [inputCount]float32
}

func (r *regression) predict(x *inputs) float64 {
	var sum float64
	for i, input := range x {
		sum += mul(input.value(), float64(r.Weights[i]))
	}
	return sum
}

// learn adds an example, measured in unit, or in a larger one if that keeps it
// from outweighing all the others.
func (r *regression) learn(x *inputs, outcome, unit float64) {
	largest := max(outcome, -outcome)
	for _, input := range x {
		largest = max(largest, input.value(), -input.value())
	}
	if largest == 0 {
		return
	}
	unit = max(unit, largest/largestError)
	outcome /= unit
	var scaled [inputCount]float64
	k := 0
	for i, input := range x {
		scaled[i] = input.value() / unit
		r.Outcomes[i] += float32(mul(scaled[i], outcome))
		for _, other := range scaled[:i+1] {
			r.Products[k] += float32(mul(scaled[i], other))
			k++
		}
	}
}

// refit forgets what the last reviewMinutes have aged, and improves the weights by coordinate descent.
func (r *regression) refit() {
	const kept = 1 - float64(reviewMinutes)/regressionMemory
	var products [inputCount][inputCount]float64
	k := 0
	for i := range inputCount {
		r.Outcomes[i] = float32(mul(float64(r.Outcomes[i]), kept))
		for j := range i + 1 {
			product := mul(float64(r.Products[k]), kept)
			r.Products[k], products[i][j], products[j][i] = float32(product), product, product
			k++
		}
	}
	for range sweeps {
		for i := range inputCount {
			r.Weights[i] = 0
			rest := float64(r.Outcomes[i])
			for j, weight := range r.Weights {
				rest -= mul(products[i][j], float64(weight))
			}
			r.Weights[i] = float32(rest / (mul(products[i][i], 1+ridge) + prior))
		}
	}
}
