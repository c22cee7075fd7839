package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheHeapHasRoomForASecondOfGarbageWithinLimits(t *testing.T) {
	assert.Equal(t, leastHeadroom, headroom(2<<20, 50<<20))
	assert.Equal(t, 80, headroom(40<<20, 50<<20))
	assert.Equal(t, mostHeadroom, headroom(900<<20, 50<<20))
	assert.Equal(t, mostHeadroom, headroom(1<<20, 0), "before the first collection")
}
