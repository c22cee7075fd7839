package demo

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/process"
)

// A fleet remembers the groups that the demo's server has run, a visitor's own
// included, since a server that stops leaves its instances running.
type fleet struct {
	mu     sync.Mutex
	groups map[string]provider.Provider
}

func (f *fleet) open(options provider.Options) (provider.Provider, error) {
	if options.Template.Kind() != "process" {
		return nil, &provider.Error{Kind: provider.Invalid, Err: errors.New(
			"the demo forgets everything when it ends, so it runs only the process provider; use tideline serve")}
	}
	opened, err := process.Open(options)
	if err == nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.groups[options.Dir] = opened
	}
	return opened, err
}

// end deletes every instance. The server must have stopped.
func (f *fleet) end() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	f.mu.Lock()
	defer f.mu.Unlock()
	var deletes errgroup.Group
	var failures []error
	for _, processes := range f.groups {
		instances, err := processes.List(ctx)
		failures = append(failures, err)
		for _, instance := range instances {
			deletes.Go(func() error {
				return processes.Delete(ctx, provider.DeleteRequest{Instance: instance, Grace: 2 * time.Second})
			})
		}
	}
	return errors.Join(append(failures, deletes.Wait())...)
}
