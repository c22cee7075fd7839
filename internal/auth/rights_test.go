package auth_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

func TestEachCredentialIsRefusedOutsideItsRights(t *testing.T) {
	// Each subject, and who alone may use it.
	publishers := map[string]string{
		"tideline.sample.web.web-1":       "web-1",
		"tideline.sample.web.web-2":       "",
		"tideline.sample.other.web-1":     "",
		"tideline.sample.web.old-1":       "old-1",
		"tideline.sample.web.lb_edge":     "edge",
		"tideline.sample.web.push_cron":   "cron",
		"tideline.sample.other.push_cron": "",
		"tideline.sample.web.push_vera":   "",
		"tideline.sample.other.push_otto": "otto",
		"tideline.sample.web.push_owner":  "owner",
		"tideline.directive.web.web-1":    "",
		"tideline.log.web.decision":       "",
		"tideline.log.web.spec":           "",
		"tideline.api.cron.metrics":       "cron",
		"tideline.api.cron.get":           "",
		"tideline.api.vera.get":           "vera",
		"tideline.api.vera.apply":         "",
		"tideline.api.vera.delete":        "",
		"tideline.api.otto.apply":         "otto",
		"tideline.api.otto.backup":        "",
		"tideline.api.owner.backup":       "owner",
		"tideline.creds.issue":            "owner",
		"tideline.inbox.otto.x":           "",
		"tideline.gate.STREAM.PURGE.x":    "",

		"$JS.API.STREAM.INFO.TIDELINE":                        "vera otto owner",
		"$JS.API.STREAM.PURGE.TIDELINE":                       "",
		"$JS.API.STREAM.DELETE.TIDELINE":                      "",
		"$JS.API.STREAM.UPDATE.TIDELINE":                      "",
		"$JS.API.STREAM.MSG.DELETE.TIDELINE":                  "",
		"$JS.API.STREAM.CREATE.COPY":                          "",
		"$JS.API.CONSUMER.NAMES.TIDELINE":                     "",
		"$JS.API.STREAM.MSG.GET.KV_" + auth.Bucket:            "",
		"$JS.API.DIRECT.GET.KV_" + auth.Bucket:                "",
		"$JS.API.CONSUMER.CREATE.KV_" + auth.Bucket + ".mine": "",
		"$KV." + auth.Bucket + ".vera":                        "",
	}
	subscribers := map[string]string{
		">":                               "",
		"tideline.directive.web.web-1":    "web-1",
		"tideline.directive.web.old-1":    "old-1",
		"tideline.directive.web.lb_edge":  "edge",
		"tideline.directive.web.*":        "",
		"tideline.sample.web.web-1":       "",
		"tideline.log.web.decision":       "vera otto owner",
		"tideline.api.owner.apply":        "",
		"tideline.creds.issue":            "",
		"tideline.inbox.owner.>":          "owner",
		"tideline.inbox.otto.>":           "otto",
		"tideline.inbox.cron.>":           "cron",
		"tideline.inbox.*.>":              "",
		"_INBOX.>":                        "vera",
		auth.ControlInbox + ".>":          "",
		"$KV." + auth.Bucket + ".>":       "",
		"$JS.EVENT.ADVISORY.CONSUMER.>":   "",
		"$JS.API.STREAM.INFO.TIDELINE":    "",
		"tideline.gate.CONSUMER.CREATE.>": "",
	}
	onBothBuses(t, func(t *testing.T, b *testBus) {
		b.instance("web-2", "b", schemas.Creating, schemas.CauseResize)
		for _, identity := range []auth.Identity{
			b.instance("web-1", "a", schemas.Creating, schemas.CauseResize), b.issue(auth.Agent, "old-1"), b.issue(auth.Balancer, "edge"),
			b.issue(auth.Pusher, "cron"), b.issue(auth.Viewer, "vera"), b.issue(auth.Operator, "otto"), auth.TheOwner,
		} {
			conn := b.connect(identity)
			for subject, who := range publishers {
				got := permitted(t, conn, func() error { return conn.Publish(subject, nil) })
				assert.Equal(t, slices.Contains(strings.Fields(who), identity.Name), got, "%s publishes to %s", identity.Name, subject)
			}
			for subject, who := range subscribers {
				got := permitted(t, conn, func() error {
					_, err := conn.SubscribeSync(subject)
					return err
				})
				assert.Equal(t, slices.Contains(strings.Fields(who), identity.Name), got, "%s subscribes to %s", identity.Name, subject)
			}
		}
	})
}

func TestAViewerReadsAndAnOperatorChangesUnderItsOwnName(t *testing.T) {
	onBothBuses(t, func(t *testing.T, b *testBus) {
		viewer, operator := b.client(b.issue(auth.Viewer, "vera")), b.client(b.issue(auth.Operator, "otto"))
		apply := api.ApplyRequest{Group: &schemas.Group{Name: "api"}}

		_, err := viewer.Apply(t.Context(), apply)
		assert.Equal(t, api.Denied, api.CodeOf(err))
		_, err = api.NewClient(operator.Conn(), "owner").Apply(t.Context(), apply)
		assert.Equal(t, api.Denied, api.CodeOf(err))
		_, err = operator.Apply(t.Context(), apply)
		require.NoError(t, err)
		groups, err := viewer.List(t.Context())
		require.NoError(t, err)
		assert.Len(t, groups, 2)
		_, err = b.client(b.issue(auth.Pusher, "cron")).Metrics(t.Context(), "web")
		require.NoError(t, err)

		for _, reader := range []*api.Client{viewer, operator, b.client(auth.TheOwner)} {
			log, err := bus.Open(b.context(), reader.Conn())
			require.NoError(t, err)
			var records []group.Record
			require.NoError(t, log.Read(b.context(), bus.Query{Subjects: []string{"tideline.log.api.>"}}, func(m bus.Message) error {
				records = append(records, m.Record())
				return nil
			}))
			require.Len(t, records, 1)
			assert.Equal(t, "otto", records[0].Data.(*schemas.Spec).By)
			_, found, err := log.Last(b.context(), "tideline.log.api.spec")
			require.NoError(t, err)
			assert.True(t, found)
		}
	})
}

func TestAnOperatorsPushReachesTheCollector(t *testing.T) {
	onBothBuses(t, func(t *testing.T, b *testBus) {
		samples, err := b.control.SubscribeSync(schemas.SampleSubject("web", "*"))
		require.NoError(t, err)
		require.NoError(t, b.control.Flush())
		require.NoError(t, b.connect(b.issue(auth.Operator, "otto")).Publish("tideline.sample.web.push_otto", []byte("1")))
		sample, err := samples.NextMsg(patience)
		require.NoError(t, err)
		assert.Equal(t, "tideline.sample.web.push_otto", sample.Subject)
	})
}

func TestAnOrdinaryClientFollowsTheLogAsAViewer(t *testing.T) {
	onBothBuses(t, func(t *testing.T, b *testBus) {
		conn := b.connect(b.issue(auth.Viewer, "vera"))
		live, err := conn.SubscribeSync("tideline.log.*.spec")
		require.NoError(t, err)
		js, err := jetstream.New(conn)
		require.NoError(t, err)
		_, err = js.AccountInfo(b.context())
		require.NoError(t, err)
		config := jetstream.ConsumerConfig{Durable: "mine", FilterSubject: "tideline.log.*.spec"}
		durable, err := js.CreateOrUpdateConsumer(b.context(), schemas.Stream, config)
		require.NoError(t, err)
		first, err := durable.Next(jetstream.FetchContext(b.context()))
		require.NoError(t, err)
		assert.Equal(t, "tideline.log.web.spec", first.Subject())
		require.NoError(t, first.DoubleAck(b.context()))
		info, err := durable.Info(b.context())
		require.NoError(t, err)
		assert.Equal(t, uint64(1), info.AckFloor.Consumer)

		older, err := conn.JetStream(nats.MaxWait(patience))
		require.NoError(t, err)
		pushed, err := older.SubscribeSync("tideline.log.api.spec", nats.OrderedConsumer())
		require.NoError(t, err)
		b.Apply(&schemas.Group{Name: "api"})
		for _, subscription := range []*nats.Subscription{live, pushed} {
			message, err := subscription.NextMsg(patience)
			require.NoError(t, err)
			assert.Equal(t, "tideline.log.api.spec", message.Subject)
		}
		require.NoError(t, js.DeleteConsumer(b.context(), schemas.Stream, "mine"))
	})
}
