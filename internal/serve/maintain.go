package serve

import (
	"cmp"
	"context"
	"os"
	"syscall"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tideline/tideline/internal/api"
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

// checkOwner refuses to write in another user's folder, as root can: that user's server could not open the files.
func checkOwner(data string) error {
	var folder syscall.Stat_t
	if syscall.Stat(data, &folder) != nil || int(folder.Uid) == os.Geteuid() || os.Geteuid() != 0 {
		return nil //nolint:nilerr // a folder that is missing is made, and any other fault shows when it is opened
	}
	return api.Errorf(api.Refused, "%s belongs to user %d, whose server could not open what root writes there; "+
		"run this command as that user: sudo -u '#%[2]d' tideline ...", data, folder.Uid)
}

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
