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
func Restore(ctx context.Context, config Config, path string) (*Restored, error) {
	archive, err := backup.Open(path)
	if err != nil {
		return nil, api.Errorf(api.Invalid, "%v", err)
	}
	defer archive.Close()
	if archive.Files[datadir.InstallationFile] == nil {
		return nil, api.Errorf(api.Invalid, "%s is damaged: it lacks %s", path, datadir.InstallationFile)
	} else if err := errors.Join(config.checkCluster(), checkOwner(config.Data), checkNoClash(config.Data, archive.Files)); err != nil {
		return nil, err
	}
	if !datadir.Exists(config.Data) {
		if err := datadir.Seed(config.Data, archive.Files, identityFiles); err != nil {
			return nil, err
		}
	}
	restored := &Restored{Summary: archive.Summary, Groups: []string{}}
	return restored, maintain(ctx, config, func(ctx context.Context, s *Server, link link) error {
		if err := s.persist(ctx, func() error { return makeRoom(ctx, link) }); err != nil {
			return err
		}
		if err := os.RemoveAll(s.dir.Path(chartsFolder)); err != nil { // they were of another log
			return err
		}
		for name, content := range archive.Files {
			if _, err := os.Stat(s.dir.Path(name)); err == nil {
				continue
			} else if err := s.dir.Write(name, content); err != nil {
				return err
			}
		}
		for _, stream := range backup.Streams {
			if err := archive.Put(ctx, link.conn, stream, max(1, link.replicas)); err != nil {
				return err
			}
		}
		return s.markRestored(ctx, link, restored)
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
	server := &api.Server{Mirror: s.Mirror, Logger: s.config.Logger}
	for _, g := range api.List(s.Mirror) {
		var kept bool
		err := s.persist(ctx, func() (err error) {
			kept, err = server.NoteRestore(ctx, auth.TheOwner.User(), g.Name)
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
