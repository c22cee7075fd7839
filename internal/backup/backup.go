// Package backup owns the backup file: a ZIP archive of a manifest, the data
// folder's own files, and each stream in NATS's snapshot format.
package backup

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/version"
	"github.com/tideline/tideline/schemas"
)

const (
	manifestName = "tideline-backup.json"
	filesFolder  = "files/"
	streamFolder = "streams/"
	// maxFiles bounds the bytes that are read into memory: far above any keys and secrets.
	maxFiles = 64 << 20
)

// Streams are those that a backup has, the log first.
var Streams = []string{schemas.Stream, bus.BucketStream(auth.Bucket)}

// Summary describes a backup.
type Summary struct {
	// Format is schemas.FormatVersion of the release that wrote it.
	Format       int       `json:"format"`
	Release      string    `json:"release"`
	Created      time.Time `json:"created"`
	Installation string    `json:"installation"`
	// Events is how many the log has, and Position the sequence of the last.
	Events   uint64 `json:"events"`
	Position uint64 `json:"position"`
}

type manifest struct {
	Summary
	Streams map[string]*bus.Snapshot `json:"streams"`
}

// Write writes a backup of some files, by their paths in the data folder, and of the streams that conn reaches.
func Write(ctx context.Context, out io.Writer, conn *nats.Conn, installation string, files map[string][]byte) (*Summary, error) {
	m := manifest{
		Summary: Summary{Format: schemas.FormatVersion, Release: version.String(), Created: time.Now().UTC().Truncate(time.Second), Installation: installation},
		Streams: map[string]*bus.Snapshot{},
	}
	archive := zip.NewWriter(out)
	add := func(name string, write func(io.Writer) error) error {
		header := &zip.FileHeader{Name: name, Modified: m.Created} // snapshots are compressed already
		header.SetMode(0o600)
		entry, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		return write(entry)
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := add(filesFolder+name, func(w io.Writer) error { _, err := w.Write(files[name]); return err }); err != nil {
			return nil, err
		}
	}
	for _, name := range Streams {
		err := add(streamFolder+name, func(w io.Writer) (err error) {
			m.Streams[name], err = bus.TakeSnapshot(ctx, conn, name, w)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	m.Events, m.Position = m.Streams[schemas.Stream].State.Msgs, m.Streams[schemas.Stream].State.LastSeq
	if err := add(manifestName, func(w io.Writer) error { return json.NewEncoder(w).Encode(m) }); err != nil {
		return nil, err
	}
	return &m.Summary, archive.Close()
}

// Archive is a backup file that has been checked whole.
type Archive struct {
	Summary
	// Files are the data folder's, by their paths in it.
	Files map[string][]byte

	snapshots map[string]*bus.Snapshot
	zip       *zip.ReadCloser
}

// Open reads all of a backup, and refuses one that is damaged, incomplete or of a newer format.
func Open(path string) (*Archive, error) {
	reader, err := zip.OpenReader(path)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%s is cut short, or is not a Tideline backup: %w", path, err)
	}
	a := &Archive{zip: reader, Files: map[string][]byte{}}
	if err = a.check(); err == nil {
		return a, nil
	}
	_ = a.Close()
	if _, newer := errors.AsType[*group.FormatError](err); newer {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return nil, fmt.Errorf("%s is damaged, or is not a Tideline backup: %w", path, err)
}

func (a *Archive) check() error {
	small := map[string][]byte{}
	room := uint64(maxFiles)
	for _, entry := range a.zip.File {
		var content strings.Builder
		to := io.Discard
		if !strings.HasPrefix(entry.Name, streamFolder) {
			if entry.UncompressedSize64 > room {
				return fmt.Errorf("its files have more than %d bytes", maxFiles)
			}
			to, room = &content, room-entry.UncompressedSize64
		}
		// The reader checks each entry's length and checksum at its end.
		data, err := entry.Open()
		if err == nil {
			_, err = io.Copy(to, data)
		}
		if err != nil {
			return fmt.Errorf("%.200q: %w", entry.Name, err)
		}
		small[entry.Name] = []byte(content.String())
	}
	if err := a.readManifest(small[manifestName]); err != nil {
		return err
	}
	for _, name := range Streams {
		if snapshot := a.snapshots[name]; snapshot == nil || snapshot.Config.Name != name || small[streamFolder+name] == nil {
			return fmt.Errorf("it lacks the stream %s", name)
		}
	}
	for name, content := range small {
		if path, isFile := strings.CutPrefix(name, filesFolder); isFile && filepath.IsLocal(path) {
			a.Files[path] = content
		} else if isFile {
			return fmt.Errorf("%.200q leads out of the data folder", name)
		}
	}
	return nil
}

func (a *Archive) readManifest(data []byte) error {
	if data == nil {
		return errors.New("it has no " + manifestName)
	}
	// Of a newer format, only the version can be relied on.
	var m manifest
	err := json.Unmarshal(data, &m)
	if newer := group.CheckFormat(m.Format); newer != nil {
		return newer
	}
	a.Summary, a.snapshots = m.Summary, m.Streams
	return err
}

// Put makes one of Streams on a server that does not have it.
func (a *Archive) Put(ctx context.Context, conn *nats.Conn, stream string, replicas int) error {
	data, err := a.zip.Open(streamFolder + stream)
	if err != nil {
		return err
	}
	defer data.Close()
	return bus.PutSnapshot(ctx, conn, *a.snapshots[stream], replicas, data)
}

// Close closes the file.
func (a *Archive) Close() error { return a.zip.Close() }
