package serve

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/internal/backup"
	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/datadir"
	"github.com/tideline/tideline/internal/stage"
)

// Restored is the result of Restore.
type Restored struct {
	backup.Summary
	Groups   []string `json:"groups"`
	Warnings []string `json:"warnings,omitempty"`
}

// Restore puts a backup into a data folder and its bus, which must have no log.
// It overwrites nothing but a restore that was cut short.
func Restore(ctx context.Context, config Config, path string) (_ *Restored, err error) {
	archive, err := backup.Open(path)
	if err != nil {
		return nil, api.Errorf(api.Invalid, "%v", err)
	}
	defer archive.Close()
	if archive.Files[datadir.InstallationFile] == nil {
		return nil, api.Errorf(api.Invalid, "%s is damaged: it lacks %s", path, datadir.InstallationFile)
	} else if err := errors.Join(config.checkCluster(), checkNoClash(config.Data, archive.Files)); err != nil {
		return nil, err
	}
	if !datadir.Exists(config.Data) {
		if err := datadir.Seed(config.Data, archive.Files, identityFiles); err != nil {
			return nil, err
		}
	}
	folder, err := lockFolder(config)
	if err != nil {
		return nil, err
	}
	defer folder.release(&err)
	err = folder.maintain(ctx, nil, func(ctx context.Context, s *Server, link link) error {
		return s.persist(ctx, func() error { return makeRoom(ctx, link) })
	})
	if err == nil {
		err = folder.putFiles(archive.Files)
	}
	if err == nil {
		err = folder.putStreams(ctx, archive)
	}
	if err != nil {
		return nil, err
	}
	restored := &Restored{Summary: archive.Summary, Groups: []string{}}
	return restored, folder.maintain(ctx, nil, func(ctx context.Context, s *Server, link link) error { return s.markRestored(ctx, link, restored) })
}

func (f lockedFolder) putFiles(files map[string][]byte) error {
	for name, content := range files {
		if _, err := os.Stat(f.dir.Path(name)); err == nil {
			continue
		} else if err := f.dir.Write(name, content); err != nil {
			return err
		}
	}
	return os.RemoveAll(f.dir.Path(chartsFolder)) // they were of another log
}

// putStreams fills an embedded bus's store aside, without the fsync that it would make for each message.
func (f lockedFolder) putStreams(ctx context.Context, archive *backup.Archive) error {
	put := func(ctx context.Context, _ *Server, link link) error {
		for _, stream := range backup.Streams {
			if err := archive.Put(ctx, link.conn, stream, max(1, link.replicas)); err != nil {
				return err
			}
		}
		return nil
	}
	if f.config.Cluster.URL != "" {
		// A node may have yet to join. Each attempt clears what the last one left.
		return f.maintain(ctx, nil, func(ctx context.Context, s *Server, link link) error {
			return s.persist(ctx, func() error {
				if err := makeRoom(ctx, link); err != nil {
					return err
				}
				return put(ctx, s, link)
			})
		})
	}
	return f.dir.ReplaceStore(func(aside string) error {
		return f.maintain(ctx, func(options *server.Options) { options.StoreDir, options.SyncAlways = aside, false }, put)
	})
}

// checkNoClash fails if the folder has one of the files with other content. Its own ports stand.
func checkNoClash(data string, files map[string][]byte) error {
	for name, content := range files {
		present, err := os.ReadFile(filepath.Join(data, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		} else if err == nil && !bytes.Equal(present, content) && name != datadir.PortsFile {
			return api.Errorf(api.Refused, "%s has another %s than the backup, and nothing is overwritten: restore into a new folder", data, name)
		}
	}
	return nil
}

// makeRoom fails if the bus has any of a backup's streams, unless a restore left them unfinished.
func makeRoom(ctx context.Context, link link) error {
	js, err := jetstream.New(link.conn)
	if err != nil {
		return err
	}
	_, err = bus.Open(ctx, link.conn)
	if bus.Transient(err) {
		return err
	}
	unfinished := errors.Is(err, bus.ErrRestoring)
	// The log goes last, since it has the mark.
	for _, name := range slices.Backward(backup.Streams) {
		if unfinished {
			err = js.DeleteStream(ctx, name)
		} else if _, err = js.Stream(ctx, name); err == nil {
			return api.Errorf(api.Refused, "there is a log already, and nothing is overwritten: restore into a new folder, or a cluster with empty stores")
		}
		if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return fmt.Errorf("look for the stream %s: %w", name, err)
		}
	}
	return nil
}

// markRestored tells each group that its log is older than its fleet, and only then lets the log be served.
func (s *Server) markRestored(ctx context.Context, link link, restored *Restored) error {
	var log *bus.Log
	err := s.persist(ctx, func() (err error) {
		if log, err = bus.OpenRestoring(ctx, link.conn); err == nil {
			s.Mirror, err = stage.Load(ctx, log, decider.NewFollower, s.config.Logger)
		}
		return err
	})
	if err != nil {
		return err
	}
	s.running.Go(func() { s.keepMirror(ctx) })
	front := &api.Server{Mirror: s.Mirror, Logger: s.config.Logger}
	for _, g := range api.List(s.Mirror) {
		var kept bool
		err := s.persist(ctx, func() (err error) {
			kept, err = front.NoteRestore(ctx, auth.TheOwner.User(), g.Name)
			return err
		})
		if err != nil {
			return err
		} else if !kept {
			restored.Warnings = append(restored.Warnings, g.Name+" was being deleted, and is left out; any instances of it are left running")
			continue
		}
		if err := s.checkPortable(s.provider(g.Name)); err != nil {
			restored.Warnings = append(restored.Warnings, fmt.Sprintf("%s will not scale: %v", g.Name, err))
		}
		restored.Groups = append(restored.Groups, g.Name)
	}
	return s.persist(ctx, func() error { return log.Restored(ctx) })
}
