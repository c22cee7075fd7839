package serve

import (
	"cmp"
	"context"
	"errors"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tideline/tideline/internal/datadir"
)

// A lockedFolder is a data folder that no server runs on.
type lockedFolder struct {
	config Config
	dir    *datadir.Dir
}

func lockFolder(config Config) (lockedFolder, error) {
	s := &Server{config: config}
	err := s.openDir()
	return lockedFolder{config, s.dir}, err
}

// release leaves the folder fit for its owner's server, though root has written in it.
func (f lockedFolder) release(err *error) { *err = errors.Join(*err, f.dir.GiveBack(), f.dir.Close()) }

// maintain gives work a bus on which this process runs no role and lets no
// client in. If it is embedded, tune may change its options.
func (f lockedFolder) maintain(ctx context.Context, tune func(*server.Options), work func(context.Context, *Server, link) error) (err error) {
	s := &Server{config: f.config, dir: f.dir, secret: f.dir.Secret}
	ctx, s.stop = context.WithCancelCause(ctx)
	defer func() {
		s.stop(nil)
		if s.windDown(ctx); err != nil {
			err = cmp.Or(s.err, err)
		}
	}()
	var private link
	if s.clustered() {
		if err = s.routeToCluster(); err == nil {
			private, err = s.joinCluster(ctx)
		}
	} else {
		options := s.brokerOptions(new(networkPlan))
		if options.DontListen = true; tune != nil {
			tune(options)
		}
		_, private, err = s.startBroker(ctx, options)
	}
	if err != nil {
		return err
	}
	return work(ctx, s, private)
}
