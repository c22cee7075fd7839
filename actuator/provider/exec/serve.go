package exec

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/rs/zerolog"
	"golang.org/x/term"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/schemas"
)

// Serve is the whole main function of a provider executable: it answers the
// request on stdin with the provider that open makes. Behind an exec block,
// open finds its settings in Options.Template.Exec.Config.
func Serve(open provider.Open) {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		fmt.Fprintln(os.Stderr, "This is a Tideline provider. It is run by tideline serve, and reads a JSON request on stdin.")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := Answer(ctx, open, os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "write the reply:", err)
		os.Exit(1)
	}
}

// Answer reads one request and writes its reply. A failed call is a reply; the error is the writer's.
func Answer(ctx context.Context, open provider.Open, in io.Reader, out io.Writer) error {
	answer, err := answer(ctx, open, in)
	if err != nil {
		kind, wait := provider.Classify(err)
		if errors.Is(err, errNotOffered) {
			kind = unsupported
		}
		answer = reply{Error: &failure{Kind: kind, Message: err.Error(), RetryAfterSec: wait.Seconds()}}
	}
	return json.NewEncoder(out).Encode(answer)
}

var errNotOffered = errors.New("this provider does not offer the operation")

func answer(ctx context.Context, open provider.Open, in io.Reader) (reply, error) {
	data, err := io.ReadAll(io.LimitReader(in, maxMessage))
	if err != nil {
		return reply{}, fmt.Errorf("read the request: %w", err)
	}
	var ask request
	if err = decode(data, &ask); err == nil && ask.Protocol != Protocol {
		err = fmt.Errorf("its protocol is %d, not %d", ask.Protocol, Protocol)
	}
	if err != nil {
		return reply{}, &provider.Error{Kind: provider.Invalid, Err: fmt.Errorf("cannot read the request; is this executable of the same version as tideline? %w", err)}
	}
	// The caller kills this process then, unless the caller is dead.
	if ask.TimeoutSec > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, duration(ask.TimeoutSec)+killDelay)
		defer cancel()
	}
	if ask.Provider == nil {
		ask.Provider = &schemas.Provider{Exec: &schemas.ExecProvider{Config: ask.Config}}
	}
	opened, err := open(provider.Options{Group: ask.Group, Template: ask.Provider, Zones: ask.Zones, Dir: ask.StateDir, Log: zerolog.New(os.Stderr)})
	if err != nil {
		return reply{}, &provider.Error{Kind: provider.Invalid, Err: err}
	}
	if closer, ok := opened.(io.Closer); ok {
		defer closer.Close()
	}
	return perform(ctx, opened, ask)
}

func perform(ctx context.Context, opened provider.Provider, ask request) (reply, error) {
	balancer, balances := opened.(provider.Balancer)
	checker, checks := opened.(provider.Checker)
	switch op := ask.Operation; {
	case op == opList:
		instances, err := opened.List(ctx)
		listed := reply{Instances: append([]provider.Instance{}, instances...)}
		if unseen, ok := errors.AsType[*provider.Unseen](err); ok {
			listed.UnseenZones, err = unseen.Zones, nil
		}
		return listed, err
	case op == opCreate:
		made, err := opened.Create(ctx, provider.CreateRequest{Identity: ask.Instance.Identity, Template: ask.Instance.Template, Zone: ask.Instance.Zone, Agent: ask.Agent})
		return reply{Instance: &made}, err
	case op == opDelete:
		remove := provider.DeleteRequest{Instance: ask.Instance}
		if ask.GraceSec != nil {
			remove.Grace = duration(*ask.GraceSec)
		}
		return reply{}, opened.Delete(ctx, remove)
	case op == opAttach && balances:
		return reply{}, balancer.Attach(ctx, ask.Instance)
	case op == opDetach && balances:
		return reply{}, balancer.Detach(ctx, ask.Instance)
	case op == opCheck && checks:
		return reply{}, checker.Check(ctx)
	}
	return reply{}, errNotOffered
}
