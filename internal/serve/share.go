package serve

import (
	"context"
	"fmt"

	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/schemas"
)

// share has the runner write only the groups that its leases give it. It returns why the log cannot be written, if so.
func (s *Server) share(ctx context.Context, link link, runner *stage.Runner) (writeError func() error, err error) {
	if !s.clustered() {
		return func() error {
			if s.diskFull.Load() {
				return bus.ErrDiskFull
			}
			return runner.WriteError()
		}, nil
	}
	var presence *bus.Presence
	err = s.persist(ctx, func() (err error) {
		presence, err = bus.OpenPresence(ctx, link.conn, stage.LeaseTTL, link.replicas)
		for _, stream := range []string{schemas.Stream, bus.BucketStream(auth.Bucket), bus.BucketStream(bus.LeaseBucket)} {
			if err == nil {
				err = bus.Replicate(ctx, link.conn, stream, link.replicas)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	leases, err := stage.NewLeases(presence, runner.Roles, s.config.Logger)
	if err != nil {
		return nil, fmt.Errorf("listen for other copies: %w", err)
	}
	roles := s.allRoles()
	runner.Assigner, s.vacant = leases, func(state *group.State) (names []string) {
		for _, role := range roles {
			if role.Wants(state) && leases.Vacant(role.Name()) {
				names = append(names, string(role.Name()))
			}
		}
		return names
	}
	s.running.Go(func() { leases.Run(ctx, func() { _ = link.conn.ForceReconnect() }) })
	return func() error {
		if err := leases.Err(); err != nil {
			return fmt.Errorf("most nodes of the cluster are down, cut off or out of disk space: %w", err)
		}
		return runner.WriteError()
	}, nil
}
