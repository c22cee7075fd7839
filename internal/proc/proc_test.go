//go:build linux

package proc

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const awkward = "7 (a) Z 1 (b) S 3 4 5 0 -1 0 0 0 0 0 11 12 13 14 20 0 1 0 99 1000 2 0\n"

func TestACommandsNameCannotShiftTheFields(t *testing.T) {
	stat, err := parseStat(7, []byte(awkward))
	require.NoError(t, err)
	assert.Equal(t, Stat{
		ID: ID{PID: 7, Start: 99}, Parent: 3, Group: 4, Session: 5, Reaped: 270 * time.Millisecond, Resident: 2 * int64(os.Getpagesize()),
	}, stat)
}

func TestThisProcessDescendsFromItsParent(t *testing.T) {
	self, err := Read(os.Getpid())
	require.NoError(t, err)
	child, stranger := Stat{ID: ID{PID: -1}, Parent: self.PID}, Stat{ID: ID{PID: -2}, Parent: -3}
	assert.Equal(t, []Stat{self, child}, Descendants([]Stat{{ID: ID{PID: os.Getppid()}}}, []Stat{child, stranger, self}))
}

func FuzzStat(f *testing.F) {
	f.Add([]byte(awkward))
	f.Fuzz(func(t *testing.T, text []byte) {
		if stat, err := parseStat(7, text); err == nil {
			require.Equal(t, 7, stat.PID)
		}
	})
}

func TestAProgramRunsOnAfterItsCodeIsUnmapped(t *testing.T) {
	UnmapCode()
	stat, err := Read(os.Getpid())
	require.NoError(t, err)
	assert.Equal(t, os.Getppid(), stat.Parent)
}
