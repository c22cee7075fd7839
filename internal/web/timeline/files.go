package timeline

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A folder has a file for each group and UTC day, with a line for each minute.
// Lines come in any order, and may be repeated or cut short.
type folder string

func dayFile(at int64) string { return time.Unix(at, 0).UTC().Format(time.DateOnly) + ".jsonl" }

func (f folder) path(name string, at int64) string {
	return filepath.Join(string(f), name, dayFile(at))
}

// write does not sync, since the log has all that a crash could lose.
func (f folder) write(name string, minutes []point) error {
	byPath := map[string][]byte{}
	for i := range minutes {
		line, err := json.Marshal(&minutes[i], jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return err
		}
		path := f.path(name, minutes[i].At)
		// The break comes first, so that a line that was cut short spoils no other.
		byPath[path] = append(append(byPath[path], '\n'), line...)
	}
	for path, lines := range byPath {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return err
		}
		_, err = file.Write(lines)
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// read calls each for the minutes in the last bytes of the file that covers a time.
func (f folder) read(name string, at, last int64, each func(*point)) error {
	file, err := os.Open(f.path(name, at))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	lines := make([]byte, min(last, info.Size()))
	if _, err := file.ReadAt(lines, info.Size()-int64(len(lines))); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for line := range bytes.Lines(lines) {
		if p := new(point); json.Unmarshal(line, p) == nil {
			each(p)
		}
	}
	return nil
}

// trim removes the days that ended before a time.
func (f folder) trim(before time.Time) error {
	groups, err := os.ReadDir(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, g := range groups {
		dir := filepath.Join(string(f), g.Name())
		days, failure := os.ReadDir(dir)
		err = errors.Join(err, failure)
		for _, entry := range days {
			if entry.Name() < dayFile(before.Unix()) {
				err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
			}
		}
		_ = os.Remove(dir) // it goes only if it is empty
	}
	return err
}
