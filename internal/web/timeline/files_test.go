package timeline

import (
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTrimKeepsTheDayInWhichTheLogStarts(t *testing.T) {
	files := folder(filepath.Join(t.TempDir(), "charts"))
	require.NoError(t, files.trim(time.Now()), "there is no folder yet")
	require.NoError(t, files.write("web", []point{{At: day}, {At: 2 * day}, {At: 3 * day}}))
	require.NoError(t, files.write("gone", []point{{At: day}}))

	require.NoError(t, files.trim(time.Unix(2*day+hour, 0)))

	left, err := filepath.Glob(string(files) + "/*/*")
	require.NoError(t, err)
	assert.Equal(t, []string{files.path("web", 2*day), files.path("web", 3*day)}, left)
	assert.NoDirExists(t, string(files)+"/gone")
}

func TestMemoryStaysBoundedWhateverTheClockDoes(t *testing.T) {
	for name, at := range map[string]func(int64) int64{
		"steady":   func(i int64) int64 { return day + 10*i },
		"flapping": func(i int64) int64 { return day + i%2 },
	} {
		var watched recent
		var trend Trend
		for i := range int64(20_000) {
			watched.add(point{At: at(i), sequence: uint64(i + 1)})
			trend = trend.add(at(i), int32(i))
		}
		assert.LessOrEqual(t, len(watched.points), 4000, name)
		assert.Len(t, trend, trendSteps, name)
	}
}

func FuzzAnyFileDrawsAChart(f *testing.F) {
	f.Add([]byte(`{"t":60,"c":6,"n":[1,2,3,4,5,6,-1,-1],"s":[{"k":"cpu","c":6,"v":0.5,"p":0.7,"t":0.6}],"d":[{"sequence":4}]}` + "\n{\"t\":120}\n{\"t\":"))
	files := folder(f.TempDir())
	require.NoError(f, files.write("web", []point{{}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		require.NoError(t, os.WriteFile(files.path("web", 0), data, 0o600))
		c := newCanvas(0, day, minute)
		require.NoError(t, files.read("web", 0, math.MaxInt64, c.draw))
		chart := c.chart()
		assert.IsIncreasing(t, chart.Time)
		assert.Len(t, chart.Target, len(chart.Time))
	})
}
