package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/e2e/harness"
	"github.com/tideline/tideline/internal/bus/bustest"
	"github.com/tideline/tideline/schemas"
)

func TestAJetStreamBacklogTakesAGroupToZeroAndBack(t *testing.T) {
	t.Parallel()
	queue, ctx := bustest.Server(t), t.Context()
	js, err := jetstream.New(bustest.Connect(t, queue), jetstream.WithDefaultTimeout(harness.Patience))
	require.NoError(t, err)
	stream, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "JOBS", Subjects: []string{"job"}})
	require.NoError(t, err)
	consumer, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "workers", AckWait: time.Hour})
	require.NoError(t, err)
	submit := func(jobs int) {
		for range jobs {
			_, err := js.Publish(ctx, "job", nil)
			require.NoError(t, err)
		}
	}
	s := harness.Start(t, harness.Options{})
	s.Apply(`
name: workers
windowSec: 1
provider: {process: {command: %s}}
autoscalingPolicy:
  minNumReplicas: 0
  maxNumReplicas: 5
  coolDownPeriodSec: 1
  stabilizationPeriodSec: 1
  customMetricUtilizations: [{metric: jobs, singleInstanceAssignment: 2}]
metrics:
  queries:
    jobs: {jetstream: {url: %q, stream: JOBS, consumer: workers}}
`, s.Workers().Command, queue.ClientURL())
	// A change in a signal's first seconds would be taken for its noise, and be smoothed for longer.
	harness.Eventually(t, "some windows of an empty queue", func() error {
		if windows := strings.Count(s.Must("export", "workers"), schemas.TypeWindow); windows < 4 {
			return fmt.Errorf("there are %d", windows)
		}
		return nil
	})
	s.Settled("workers", 0)
	submit(6)
	s.Settled("workers", 3)

	var running []jetstream.Msg
	for range 6 {
		job, err := consumer.Next()
		require.NoError(t, err)
		running = append(running, job)
	}
	for _, job := range running[1:] {
		require.NoError(t, job.DoubleAck(ctx))
	}
	s.Settled("workers", 1) // nothing waits, but a job still runs

	require.NoError(t, running[0].DoubleAck(ctx))
	assert.Empty(t, s.Settled("workers", 0).Instances)
	submit(3)
	s.Settled("workers", 2)
	s.Verify("workers")
}
