package auth_test

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/schemas"
)

func (b *testBus) assertRefused(user, password string) {
	b.t.Helper()
	_, err := b.dial(user, password)
	assert.ErrorIs(b.t, err, nats.ErrAuthorization, "user %q", user)
}

// assertEnded has less patience than the period of the look at all connections, so that only a prompt cut passes.
func (b *testBus) assertEnded(identity auth.Identity, conn *nats.Conn) {
	b.t.Helper()
	assert.Eventually(b.t, conn.IsClosed, 45*time.Second, 10*time.Millisecond, "the connection of %s is cut", identity.User())
	b.assertRefused(identity.User(), secret.Password(identity))
}

func TestAConnectionWithoutAValidCredentialIsRefused(t *testing.T) {
	onBothBuses(t, func(t *testing.T, b *testBus) {
		first, second := b.instance("web-1", "a", schemas.Creating, schemas.CauseResize), b.instance("web-2", "b", schemas.Creating, schemas.CauseResize)
		unborn, unissued := auth.OfInstance("web", "web-3", "c"), auth.Identity{Kind: auth.Viewer, Name: "vera"}

		b.assertRefused("", "")
		b.assertRefused("", secret.Password(auth.Identity{}))
		b.assertRefused("owner", "")
		b.assertRefused("owner", auth.Secret("another installation").Password(auth.TheOwner))
		b.assertRefused("control", secret.Password(auth.TheOwner))
		b.assertRefused(second.User(), secret.Password(first))
		b.assertRefused(unborn.User(), secret.Password(unborn))
		b.assertRefused(unissued.User(), secret.Password(unissued))
	})
}

func TestTheEmbeddedControlPlanesUserIsRefusedOverTheNetwork(t *testing.T) {
	t.Parallel()
	startBus(t, true).assertRefused("control", secret.Password(auth.TheControl))
}

func TestAnInstancesCredentialDiesWithIt(t *testing.T) {
	onBothBuses(t, func(t *testing.T, b *testBus) {
		var identities []auth.Identity
		var conns []*nats.Conn
		for _, name := range []string{"a", "b", "c"} {
			identity := b.instance("web-"+name, name, schemas.Creating, schemas.CauseResize)
			identities, conns = append(identities, identity), append(conns, b.connect(identity))
		}

		b.instance("web-a", "a", schemas.Deleted, schemas.CauseResize)
		b.assertEnded(identities[0], conns[0])

		repaired := b.instance("web-b", "d", schemas.Creating, schemas.CauseUnhealthy)
		b.assertEnded(identities[1], conns[1])
		b.connect(repaired)
		require.NoError(t, conns[2].FlushTimeout(patience), "the others stay")

		b.Append("web", &schemas.Spec{Action: schemas.ActionDelete, By: "test", KeepInstances: true})
		b.assertEnded(identities[2], conns[2])
	})
}

func TestRevokingCutsTheOldConnectionsOnly(t *testing.T) {
	onBothBuses(t, func(t *testing.T, b *testBus) {
		old := b.issue(auth.Agent, "old-1")
		conn := b.connect(old)
		_, err := b.Issue(t.Context(), old)
		require.ErrorIs(t, err, auth.ErrTaken)

		require.NoError(t, b.Revoke(t.Context(), "web.old-1"))
		b.assertRefused(old.User(), secret.Password(old))
		renewed := b.connect(b.issue(auth.Agent, "old-1"))

		b.assertEnded(old, conn)
		assert.NoError(t, renewed.FlushTimeout(patience))
		assert.ErrorContains(t, b.Revoke(t.Context(), "nobody"), "no credential was issued")
	})
}

func TestEveryProcessHearsOfAnothersChanges(t *testing.T) {
	onBothBuses(t, func(t *testing.T, b *testBus) {
		operator := b.issue(auth.Operator, "otto")
		conn := b.connect(operator)
		other, err := auth.Open(t.Context(), auth.Options{Secret: secret, Mirror: b.Mirror, Logger: zerolog.Nop()})
		require.NoError(t, err)
		found, ok := other.Check("otto", secret.Password(operator))
		require.True(t, ok)
		assert.True(t, found.Writes())

		require.NoError(t, other.Revoke(t.Context(), "otto"))
		b.assertEnded(operator, conn)
	})
}

func TestTheBucketHoldsNoPassword(t *testing.T) {
	t.Parallel()
	b := startBus(t, true)
	viewer := b.issue(auth.Viewer, "vera")
	js, err := jetstream.New(b.control)
	require.NoError(t, err)
	bucket, err := js.KeyValue(b.context(), auth.Bucket)
	require.NoError(t, err)
	stored, err := bucket.Get(b.context(), "vera")
	require.NoError(t, err)
	assert.JSONEq(t, `{"kind":"viewer","name":"vera","nonce":"`+viewer.Nonce+`","created":"`+b.List()[0].Created.Format(time.RFC3339)+`"}`, string(stored.Value()))
}

func TestOnlyPlainNamesAreIssued(t *testing.T) {
	for _, identity := range []auth.Identity{
		{Kind: auth.Owner, Name: "me"}, {Kind: auth.Instance, Name: "web-1", Group: "web"},
		{Kind: auth.Operator, Name: "owner"}, {Kind: auth.Operator, Name: "viewer"}, {Kind: auth.Pusher, Name: "control", Group: "web"},
		{Kind: auth.Viewer, Name: "*"}, {Kind: auth.Viewer, Name: "a.b"}, {Kind: auth.Viewer, Name: "vera", Group: "web"},
		{Kind: auth.Agent, Name: "lb_edge", Group: "web"}, {Kind: auth.Agent, Name: "web-1", Group: "*"}, {Kind: auth.Pusher, Name: "cron"},
	} {
		assert.Error(t, identity.CheckIssuable(), "%+v", identity)
	}
}

// A change to the derivation would lock out every running instance.
func TestPasswordsNeverChange(t *testing.T) {
	assert.Equal(t, "ceaa45a3cab6198a9eda7467b201ea77ee1c755ad0e1c0f412bb918fa176fb28", secret.Password(auth.OfInstance("web", "web-1", "a")))
}
