//go:build linux

package main

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/testenv"
)

// The rows that wait for instances to initialize take minutes at any size, and are left out.
func TestTheShortRowsRunAtATinySize(t *testing.T) {
	bin := filepath.Dir(testenv.Binary(t, "tideline"))
	testenv.Binary(t, "tideline-agent")
	testenv.Binary(t, "bench/relay")
	for name, last := range map[string]string{
		"agent": "scraping agent: of which private", "grow": "surplus instances", "restart": "and its replay",
		"replay": "decisions identical", "commands": "restore --data",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			chosen, err := choose([]string{name})
			require.NoError(t, err)
			var out strings.Builder

			require.NoError(t, runRow(t.Context(), scale{size: 0.002, time: 0.005}, chosen[0], bin, &out))

			assert.Contains(t, out.String(), last)
		})
	}
}

func TestAMissedTargetIsCalledSo(t *testing.T) {
	var out strings.Builder
	r := report{&out}
	r.versus("CPU", 60, "µs", 100, 0.5)
	assert.Contains(t, out.String(), "CPU (0.60 of the peer's)")
	assert.Contains(t, out.String(), "target 50: MISSED, 1.20 of it")
}

func TestQuantilesAreByTheNearestRank(t *testing.T) {
	times := []time.Duration{4, 1, 3, 2}
	assert.Equal(t, []time.Duration{1, 2, 4, 4}, []time.Duration{quantile(times, 0), quantile(times, 0.5), quantile(times, 0.99), quantile(times, 1)})
}

func TestABlipAddsOneSecondOfLoadWhereverItFalls(t *testing.T) {
	p, start, work := new(pool), time.Now(), 0.0
	const runs = 1000
	p.double(start.Add(1300*time.Millisecond), time.Second)
	for i := range 4 * runs {
		from := start.Add(time.Duration(i%4) * time.Second)
		work += p.work(from, from.Add(time.Second))
	}
	assert.InDelta(t, 3*usualLoad+1, work/runs, 0.01)
}
