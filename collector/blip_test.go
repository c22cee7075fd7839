package collector

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// surgeAt is the index of the first total that confirms a surge after a calm load of 10, or -1.
func surgeAt(totals ...float64) int {
	var l level
	for range 100 {
		l.add(point{total: 10})
	}
	for i, total := range totals {
		if l.add(point{total: total}) {
			return i
		}
	}
	return -1
}

func TestABlipIsNoSurgeWhenClocksDisagree(t *testing.T) {
	// With beats spread evenly, these are the shares of a one-second doubling in three readings running.
	for phase := 0.0; phase < 1; phase += 0.01 {
		first, third := phase*phase/2, (1-phase)*(1-phase)/2
		assert.Equal(t, -1, surgeAt(10+10*first, 20-10*(first+third), 10+10*third, 10, 10), "at phase %.2f", phase)
	}
}

func TestASurgeThatOvershootsIsConfirmedOnceItSettles(t *testing.T) {
	assert.Equal(t, 2, surgeAt(15, 20, 20))
	assert.Equal(t, 3, surgeAt(15, 30, 20, 20))
}
