// Package exec is the provider that runs a program for each call, with one
// JSON request on its stdin and one JSON reply on its stdout. It has both
// sides: Open and Sibling run a program, and Serve is one.
package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloudinit"
	"github.com/tideline/tideline/schemas"
)

// maxDrain is added to the time-out of a detach, which waits for the balancer.
const maxDrain = time.Hour

type program struct {
	options provider.Options
	traits  provider.Traits
	// block has the command, the time-outs and what requests carry.
	block *schemas.ExecProvider
	// sibling says that the command is one of Tideline's own executables.
	sibling bool
	// queueing is held by the one change that waits at the gate.
	queueing sync.Mutex
}

// Open returns the provider for an exec block.
func Open(options provider.Options) (provider.Provider, error) {
	if options.Template.Kind() != "exec" || len(options.Template.Exec.Command) == 0 {
		return nil, errors.New("the template has no exec block with a command")
	}
	block := options.Template.Exec
	return &program{options: options, block: block, traits: provider.Traits{
		Zones:         options.Zones,
		ListInterval:  block.ListInterval(),
		ListingLag:    block.ListingLag(),
		CreateTimeout: block.Timeout(),
		Parallel:      block.MaxParallel(),
		BillingPeriod: block.BillingPeriod(),
		Balancer:      block.Balancer,
	}}, nil
}

func (p *program) Traits() provider.Traits { return p.traits }

func (p *program) List(ctx context.Context) ([]provider.Instance, error) {
	answer, err := p.call(ctx, p.block.ListTimeout(), request{Operation: opList})
	if err != nil {
		return nil, err
	}
	if answer.Instances == nil {
		return nil, p.failed(opList, errors.New(`the reply has no "instances"; an empty group is {"instances": []}`))
	}
	secrets := secretsOf(request{})
	for i := range answer.Instances {
		instance := &answer.Instances[i]
		if err := checkInstance(instance); err != nil {
			return nil, p.failed(opList, fmt.Errorf("instances[%d]: %s", i, secrets.clean(err.Error())))
		}
		instance.Detail = secrets.clean(instance.Detail)
	}
	if zones := answer.UnseenZones; len(zones) > 0 {
		why := p.failed(opList, fmt.Errorf("%s is unreachable", secrets.clean(strings.Join(zones, ", "))))
		return answer.Instances, &provider.Unseen{Zones: zones, Why: why.Error()}
	}
	return answer.Instances, nil
}

func (p *program) Create(ctx context.Context, create provider.CreateRequest) (provider.Instance, error) {
	ask := request{
		Operation: opCreate,
		Instance:  provider.Instance{Identity: create.Identity, Template: create.Template, Zone: create.Zone},
		Agent:     create.Agent,
	}
	var err error
	if !p.sibling {
		if ask.UserData, err = cloudinit.UserData(create.Agent, p.block.UserData); err != nil {
			return provider.Instance{}, err
		}
	}
	answer, err := p.call(ctx, p.timeout(), ask)
	if err != nil {
		return provider.Instance{}, err
	}
	made, secrets := answer.Instance, secretsOf(ask)
	switch {
	case made == nil:
		err = errors.New(`the reply has no "instance"`)
	case made.Identity != create.Identity:
		err = fmt.Errorf("the reply names %+v, and the request %+v", made.Identity, create.Identity)
	case made.Address == "" && !made.Stopped:
		err = errors.New(`the instance has no "address"`)
	default:
		err = checkInstance(made)
	}
	if err != nil {
		return provider.Instance{}, p.failed(opCreate, errors.New(secrets.clean(err.Error())))
	}
	made.Detail = secrets.clean(made.Detail)
	return *made, nil
}

func (p *program) Delete(ctx context.Context, remove provider.DeleteRequest) error {
	_, err := p.call(ctx, p.timeout()+remove.Grace, request{Operation: opDelete, Instance: remove.Instance, GraceSec: new(remove.Grace.Seconds())})
	return err
}

func (p *program) Attach(ctx context.Context, instance provider.Instance) error {
	_, err := p.call(ctx, p.timeout(), request{Operation: opAttach, Instance: instance})
	return err
}

func (p *program) Detach(ctx context.Context, instance provider.Instance) error {
	_, err := p.call(ctx, p.timeout()+maxDrain, request{Operation: opDetach, Instance: instance})
	return err
}

// Check falls back on a listing for a program that has no check of its own.
func (p *program) Check(ctx context.Context) error {
	if _, err := cloudinit.UserData(provider.Enrollment{}, p.block.UserData); err != nil {
		return err
	}
	_, err := p.call(ctx, p.block.ListTimeout(), request{Operation: opCheck})
	if errors.Is(err, errors.ErrUnsupported) {
		_, err = p.List(ctx)
	}
	return err
}

func (p *program) timeout() time.Duration { return cmp.Or(p.traits.CreateTimeout, p.block.Timeout()) }

var (
	hostPattern = regexp.MustCompile(`^[A-Za-z0-9][-A-Za-z0-9_.]{0,252}$`)
	wordPattern = regexp.MustCompile(`^[ -~]*$`)
)

// checkInstance keeps out what must not reach the log, a terminal or a balancer's commands.
func checkInstance(instance *provider.Instance) error {
	if instance.Name == "" {
		return errors.New(`it has no "name"`)
	}
	for _, text := range []string{instance.Name, instance.Incarnation, instance.Installation, instance.Template, instance.ID, instance.Zone} {
		if len(text) > 512 || !wordPattern.MatchString(text) {
			return fmt.Errorf("%q is not up to 512 printable ASCII characters", text)
		}
	}
	ip, err := netip.ParseAddr(instance.Address)
	if isIP := err == nil && ip.Zone() == ""; !isIP && instance.Address != "" && !hostPattern.MatchString(instance.Address) {
		return fmt.Errorf("the address %q is not an IP address or host name; a port has a field of its own", instance.Address)
	}
	if instance.Port < 0 || instance.Port > 65535 {
		return fmt.Errorf("the port %d is not from 1 to 65535", instance.Port)
	}
	return nil
}
