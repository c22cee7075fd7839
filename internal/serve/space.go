package serve

import (
	"context"
	"errors"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tideline/tideline/internal/stage"
)

// leastRoom is the free space at which a store that ran out of it is opened again.
const leastRoom = 16 << 20

// errRoomAgain stops a server so that Run starts it again.
var errRoomAgain = errors.New("the disk was full and has room again, so the server must start again")

// Run is Start and Wait. It starts again by itself when a disk that was full has
// room, since after one failed write the embedded bus stores nothing more.
func Run(ctx context.Context, config Config) error {
	for {
		s, err := Start(ctx, config)
		if err == nil {
			err = s.Wait()
		}
		if !errors.Is(err, errRoomAgain) || ctx.Err() != nil {
			return err
		}
		config.Logger.Info().Msg("the disk has room again; opening the log anew")
	}
}

// A spaceWatch notices the error of a full disk in the bus's log, which is the only place that has every one.
type spaceWatch struct {
	server.Logger
	full func()
}

func (s *Server) watchSpace(ctx context.Context, log server.Logger) server.Logger {
	full := make(chan struct{})
	s.running.Go(func() { s.awaitRoom(ctx, full) })
	return spaceWatch{log, sync.OnceFunc(func() { close(full) })}
}

func (w spaceWatch) Warnf(format string, v ...any) {
	w.look(v)
	w.Logger.Warnf(format, v...)
}

func (w spaceWatch) Errorf(format string, v ...any) {
	w.look(v)
	w.Logger.Errorf(format, v...)
}

// look believes only errors, since a text may be a client's.
func (w spaceWatch) look(values []any) {
	for _, value := range values {
		if err, ok := value.(error); ok && (strings.HasSuffix(err.Error(), syscall.ENOSPC.Error()) || errors.Is(err, syscall.EDQUOT)) {
			w.full()
		}
	}
}

// awaitRoom stops the server once full has closed and there is room. Until then it answers reads, and says what is wrong.
func (s *Server) awaitRoom(ctx context.Context, full <-chan struct{}) {
	select {
	case <-ctx.Done():
		return
	case <-full:
	}
	s.diskFull.Store(true)
	s.config.Logger.Error().Str("data", s.dir.Path()).Msg("the disk is full; scaling stops until 16 MiB are free")
	for stage.Sleep(ctx, time.Second) {
		var disk syscall.Statfs_t
		if syscall.Statfs(s.dir.Path(), &disk) == nil && disk.Bavail*uint64(disk.Bsize) >= leastRoom {
			s.fail(errRoomAgain)
		}
	}
}
