package collector_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tideline/tideline/schemas"
)

// onTheBeat has both instances reporting each second, and a round that opens in 900 ms.
func onTheBeat(t *testing.T) *bench {
	b := newBench(t, managed+"autoscalingPolicy: {maxNumReplicas: 9}")
	for range 2 {
		b.pass(time.Second)
		b.send("a", schemas.Sample{})
		b.send("b", schemas.Sample{})
	}
	b.awaitNext()
	return b
}

func (b *bench) awaitNext() { b.Await(b.now, b.now.Add(900*time.Millisecond)) }

func TestARoundIsCompleteWithItsLastSample(t *testing.T) {
	b := onTheBeat(t)
	b.pass(time.Second)
	b.send("a", schemas.Sample{})
	b.pass(time.Millisecond)
	b.send("a", schemas.Sample{})
	assert.False(t, b.Complete())
	b.send("b", schemas.Sample{})
	assert.True(t, b.Complete())
	assert.NotNil(t, b.EndRound(b.now))
}

func TestASampleFromBeforeTheRoundDoesNotCompleteItButIsNotLate(t *testing.T) {
	b := onTheBeat(t)
	b.pass(800 * time.Millisecond)
	b.send("a", schemas.Sample{})
	b.send("b", schemas.Sample{})
	assert.False(t, b.Complete())
	assert.NotNil(t, b.EndRound(b.now))
}

func TestLateSamplesCostOneReadingAndASilentSourceIsNotWaitedForLong(t *testing.T) {
	b := onTheBeat(t)
	var complete, read []bool
	for range 4 {
		b.pass(time.Second)
		b.send("a", schemas.Sample{})
		complete, read = append(complete, b.Complete()), append(read, b.EndRound(b.now) != nil)
		b.awaitNext()
	}
	assert.Equal(t, []bool{false, false, true, true}, complete)
	assert.Equal(t, []bool{false, true, true, true}, read)
}

func TestASlowSourceIsNotWaitedFor(t *testing.T) {
	b := onTheBeat(t)
	b.pass(10 * time.Second)
	b.send("a", schemas.Sample{})
	b.send("b", schemas.Sample{})
	b.awaitNext()
	b.pass(time.Second)
	assert.False(t, b.Complete())
	assert.NotNil(t, b.EndRound(b.now))
}
