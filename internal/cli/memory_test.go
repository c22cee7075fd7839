package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheHeapsHeadroom(t *testing.T) {
	const mib = 1 << 20
	for name, c := range map[string]struct {
		heap    heap
		percent int
		busy    bool
	}{
		"a small fleet":               {heap{allocated: 2 * mib, live: 50 * mib}, smallHeadroom, false},
		"a large fleet":               {heap{allocated: 12 * mib, live: 900 * mib}, largeHeadroom, false},
		"a long read":                 {heap{allocated: 40 * mib, live: 50 * mib}, 80, true},
		"a recovery":                  {heap{allocated: 900 * mib, live: 50 * mib}, mostHeadroom, true},
		"a long read in a large heap": {heap{allocated: 900 * mib, live: 640 * mib}, 20, true},
		"a crowd":                     {heap{allocated: 40 * mib, live: 50 * mib, goroutines: 600}, smallHeadroom, true},
		"before the first collection": {heap{allocated: mib}, mostHeadroom, true},
	} {
		percent, busy := c.heap.headroom(heap{})
		assert.Equal(t, c.percent, percent, name)
		assert.Equal(t, c.busy, busy, name)
	}
}
