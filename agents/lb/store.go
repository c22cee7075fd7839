package lb

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// store keeps the book, for the next agent, and the state file, for the next HAProxy.
type store struct {
	dir, group string
	lock       *flock.Flock
	book       []byte
	settings   []setting
}

func (s *store) bookPath() string { return filepath.Join(s.dir, s.group+".json") }

func (s *store) statePath(backend string) string { return filepath.Join(s.dir, backend+".state") }

// load returns a book with no backend if there is none.
func (s *store) load() (book, error) {
	var b book
	data, err := os.ReadFile(s.bookPath())
	if errors.Is(err, fs.ErrNotExist) {
		return b, nil
	} else if err != nil {
		return b, err
	}
	if err := json.Unmarshal(data, &b); err != nil {
		return book{}, fmt.Errorf("%s: %w", s.bookPath(), err)
	}
	return b, nil
}

// claim keeps two agents, of two groups perhaps, from fighting over one backend.
func (s *store) claim(backend string) error {
	path := filepath.Join(s.dir, backend+".lock")
	if s.lock == nil || s.lock.Path() != path {
		s.release()
		s.lock, s.settings = flock.New(path), nil
	}
	held, err := s.lock.TryLock()
	if err == nil && !held {
		err = fmt.Errorf("another agent keeps backend %s", backend)
	}
	return err
}

func (s *store) release() {
	if s.lock != nil {
		s.lock.Close()
	}
}

func (s *store) saveBook(b *book) error {
	data, err := json.Marshal(b, json.Deterministic(true))
	if err != nil || slices.Equal(data, s.book) {
		return err
	}
	if err := s.write(s.bookPath(), data); err != nil {
		return err
	}
	s.book = data
	return nil
}

// saveState writes only on a change that matters: the text also holds ages, which always change.
func (s *store) saveState(backend string, v view) error {
	settings := make([]setting, len(v.slots))
	for i, slot := range v.slots {
		settings[i] = slot.setting
	}
	if _, err := os.Stat(s.statePath(backend)); err == nil && slices.Equal(settings, s.settings) {
		return nil
	}
	if err := s.write(s.statePath(backend), []byte(v.stateFile)); err != nil {
		return err
	}
	s.settings = settings
	return nil
}

func (s *store) write(path string, data []byte) error {
	return renameio.WriteFile(path, data, 0o644, renameio.WithTempDir(s.dir))
}
