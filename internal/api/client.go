package api

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/schemas"
)

// ErrNoServer is returned when the bus is there, but no process on it answers requests.
var ErrNoServer = errors.New("no tideline serve with the api role is running")

// Client sends one user's requests. It is safe for concurrent use.
type Client struct {
	conn *nats.Conn
	user string
}

// NewClient uses a connection that is authenticated as user.
func NewClient(conn *nats.Conn, user string) *Client { return &Client{conn: conn, user: user} }

// Conn is the client's connection.
func (c *Client) Conn() *nats.Conn { return c.conn }

// User is the name that the client acts under.
func (c *Client) User() string { return c.user }

// Call sends a request and decodes the answer into reply; either may be nil.
// What the server turns down comes back as an *Error.
func (c *Client) Call(ctx context.Context, verb string, request, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout+5*time.Second)
	defer cancel()
	message := &nats.Msg{Subject: Subject(c.user, verb), Reply: auth.InboxPrefix(c.user) + "." + nuid.Next()}
	if request != nil {
		var err error
		if message.Data, err = json.Marshal(request); err != nil {
			return Errorf(Invalid, "encode the request: %v", err)
		}
	}
	answer, err := c.exchange(ctx, message)
	switch {
	case err == nil:
		return decodeReply(answer, reply)
	case errors.Is(err, nats.ErrNoResponders):
		return ErrNoServer
	case errors.Is(err, nats.ErrPermissionViolation):
		return Errorf(Denied, "the credential of %s has no right to %s", c.user, verb)
	case errors.Is(err, nats.ErrMaxPayload):
		return Errorf(Invalid, "the request has %d bytes, and the server takes up to %d", len(message.Data), c.conn.MaxPayload())
	case slices.Contains(ReadVerbs, verb):
		return fmt.Errorf("the server did not answer: %w", err)
	}
	return fmt.Errorf("the server did not answer, so the change may or may not be stored: %w", err)
}

func (c *Client) exchange(ctx context.Context, request *nats.Msg) (*nats.Msg, error) {
	inbox, err := c.conn.SubscribeSync(request.Reply)
	if err != nil {
		return nil, err
	}
	defer func() { _ = inbox.Unsubscribe() }()
	if err := c.Publish(ctx, request); err != nil {
		return nil, err
	}
	return inbox.NextMsgWithContext(ctx)
}

// Publish returns once the bus has taken a message, or nats.ErrPermissionViolation
// if it refused it. The context must have a deadline.
func (c *Client) Publish(ctx context.Context, message *nats.Msg) error {
	if err := c.conn.PublishMsg(message); err != nil {
		return err
	}
	// A refusal is not an answer to the publish, but it arrives before the answer to a later ping.
	if err := c.conn.FlushWithContext(ctx); err != nil {
		return err
	}
	if err := c.conn.LastError(); errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), strconv.Quote(message.Subject)) {
		return err
	}
	return nil
}

func call[Reply any](ctx context.Context, c *Client, verb string, request any) (reply Reply, err error) {
	err = c.Call(ctx, verb, request, &reply)
	return reply, err
}

// List summarizes every group, in order of name.
func (c *Client) List(ctx context.Context) ([]Summary, error) {
	return call[[]Summary](ctx, c, VerbList, nil)
}

// Get describes a group and its instances.
func (c *Client) Get(ctx context.Context, name string) (*Detail, error) {
	return call[*Detail](ctx, c, VerbGet, GroupRequest{Group: name})
}

// GetBrief is Get without the instances.
func (c *Client) GetBrief(ctx context.Context, name string) (*Detail, error) {
	return call[*Detail](ctx, c, VerbGet, GroupRequest{Group: name, Brief: true})
}

// Explain says why a group has its size, or had it at a time that is not zero.
func (c *Client) Explain(ctx context.Context, name string, at time.Time) (*decider.Explanation, error) {
	return call[*decider.Explanation](ctx, c, VerbExplain, GroupRequest{Group: name, At: at})
}

// Metrics lists the per-group metrics that a group's policy reads.
func (c *Client) Metrics(ctx context.Context, name string) ([]Metric, error) {
	return call[[]Metric](ctx, c, VerbMetrics, GroupRequest{Group: name})
}

// Apply returns once the file is stored and in force.
func (c *Client) Apply(ctx context.Context, request ApplyRequest) (*Applied, error) {
	return call[*Applied](ctx, c, VerbApply, request)
}

// Change asks for the spec's action, and returns once it is stored and in force.
func (c *Client) Change(ctx context.Context, name string, spec schemas.Spec) (*Changed, error) {
	return call[*Changed](ctx, c, verbOf(spec.Action), ChangeRequest{Group: name, Spec: spec})
}

// Update applies what edit makes of a group's file. If the group changes
// meanwhile, edit is called again with the new file, so no change is lost.
func (c *Client) Update(ctx context.Context, name string, dryRun bool, edit func(file *schemas.Group) error) (*Applied, error) {
	const maxAttempts = 200
	for attempt := 1; ; attempt++ {
		detail, err := c.GetBrief(ctx, name)
		if err != nil {
			return nil, err
		}
		if err := edit(detail.Spec); err != nil {
			return nil, err
		}
		applied, err := c.Apply(ctx, ApplyRequest{Group: detail.Spec, DryRun: dryRun, IfRevision: detail.Revision})
		if CodeOf(err) != Conflict || attempt == maxAttempts || !backOff(ctx, attempt) {
			return applied, err
		}
	}
}
