package auth_test

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/schemas"
)

// guarded are subjects that the server must not be made to publish to on a client's behalf.
var guarded = []string{
	"tideline.log.web.spec", "tideline.log.web.claim.decider", "tideline.sample.web.web-1",
	"tideline.directive.web.web-1", "tideline.api.owner.delete", "tideline.creds.revoke", "$KV." + auth.Bucket + ".vera",
}

// watchGuarded returns what has reached those subjects in the control plane's account.
func watchGuarded(t *testing.T, b *testBus) chan *nats.Msg {
	arrived := make(chan *nats.Msg, 1000)
	for _, subject := range guarded {
		_, err := b.control.ChanSubscribe(subject, arrived)
		require.NoError(t, err)
	}
	require.NoError(t, b.control.Flush())
	return arrived
}

// askToAnswerOn sends every request that gets an answer, with each guarded
// subject as the place for it. It returns once the server has answered them.
func askToAnswerOn(t *testing.T, b *testBus, identity auth.Identity) {
	conn := b.client(identity).Conn()
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	for i, target := range guarded {
		name := fmt.Sprint(identity.Name, i)
		consumer, err := js.CreateConsumer(b.context(), schemas.Stream, jetstream.ConsumerConfig{Durable: name})
		require.NoError(t, err)
		for subject, body := range map[string]string{
			"$JS.API.STREAM.INFO.TIDELINE":               "",
			"$JS.API.STREAM.MSG.GET.TIDELINE":            `{"seq":1}`,
			"$JS.API.CONSUMER.CREATE.TIDELINE.bad":       "{",
			"$JS.API.CONSUMER.MSG.NEXT.TIDELINE." + name: `{"batch":1,"expires":1000000000}`,
			"$JS.ACK.TIDELINE." + name + ".1.1.1.1.0":    "+NXT",
			"tideline.api." + identity.Name + ".get":     `{"group":"web"}`,
		} {
			require.NoError(t, conn.PublishRequest(subject, target, []byte(body)))
		}
		_, err = consumer.Info(b.context())
		require.NoError(t, err)
		_, err = js.CreatePushConsumer(b.context(), schemas.Stream, jetstream.ConsumerConfig{DeliverSubject: target})
		assert.ErrorContains(t, err, "must begin with _INBOX")
	}
	_, err = b.client(identity).Get(t.Context(), "web")
	require.NoError(t, err)
	require.NoError(t, b.control.Flush())
}

func assertNothingReached(t *testing.T, b *testBus, arrived chan *nats.Msg) {
	state, err := b.Log().State(b.context())
	require.NoError(t, err)
	assert.Equal(t, uint64(1), state.LastSeq, "the log has only the apply")
	for len(arrived) > 0 {
		t.Errorf("a message reached %s", (<-arrived).Sub.Subject)
	}
}

func TestAChosenReplyOrDeliverSubjectReachesNothing(t *testing.T) {
	onBothBuses(t, func(t *testing.T, b *testBus) {
		viewer, operator := b.issue(auth.Viewer, "vera"), b.issue(auth.Operator, "otto")
		arrived := watchGuarded(t, b)
		askToAnswerOn(t, b, viewer)
		askToAnswerOn(t, b, operator)
		assertNothingReached(t, b, arrived)
	})
}

func TestNothingAnswersASourceWhereItAsks(t *testing.T) {
	onBothBuses(t, func(t *testing.T, b *testBus) {
		pusher := b.client(b.issue(auth.Pusher, "cron"))
		arrived := watchGuarded(t, b)
		for _, target := range guarded {
			for _, subject := range []string{"tideline.sample.web.push_cron", "tideline.api.cron.ping"} {
				require.NoError(t, pusher.Conn().PublishRequest(subject, target, nil))
				require.NoError(t, pusher.Conn().PublishMsg(&nats.Msg{Subject: subject, Header: nats.Header{"Nats-Trace-Dest": {target}}}))
			}
		}
		_, err := pusher.Metrics(t.Context(), "web")
		require.NoError(t, err)
		assertNothingReached(t, b, arrived)
	})
}

func TestViewersCannotUseUpTheControlPlanesConsumers(t *testing.T) {
	t.Parallel()
	b := startBus(t, true)
	js, err := jetstream.New(b.connect(b.issue(auth.Viewer, "vera")))
	require.NoError(t, err)
	create := func(i int) error {
		_, err := js.CreateOrUpdateConsumer(b.context(), schemas.Stream, jetstream.ConsumerConfig{Durable: fmt.Sprint("c", i), MemoryStorage: true})
		return err
	}
	for i := 0; err == nil && i < 600; i++ {
		err = create(i)
	}
	require.ErrorContains(t, err, "500 consumers already")
	assert.NoError(t, create(0), "a subscriber can come back to its own")
}
