package process

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	// maxLogBytes bounds a log, and the one older part that is kept of it.
	maxLogBytes = 8 << 20
	// keptLogs is how many deleted instances of a group keep their logs.
	keptLogs = 20
)

// logPath is outside the folder, as a crashed instance is deleted long before anyone looks.
func (f folder) logPath() string {
	return filepath.Join(string(f), "..", "..", "logs", filepath.Base(string(f))+".log")
}

// openLog gives a file that the command writes directly, so that no output
// depends on the supervisor's life.
func (f folder) openLog() (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(f.logPath()), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(f.logPath(), os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o600)
}

// trimLog moves the end of a full log to the older part. It empties the log
// even if that fails, since the cause may be a full disk.
func (f folder) trimLog(log *os.File) error {
	info, err := log.Stat()
	if err != nil || info.Size() <= maxLogBytes {
		return err
	}
	older, err := os.OpenFile(f.logPath()+".1", os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
	if err == nil {
		defer older.Close()
		// It reads on past the size just seen, to take what is written meanwhile.
		_, err = io.Copy(older, io.NewSectionReader(log, info.Size()-maxLogBytes, maxLogBytes+maxLogBytes/8))
	}
	return errors.Join(err, log.Truncate(0))
}

// retireLog keeps the log of an instance that was just deleted, and removes the oldest of the others.
func (f folder) retireLog() error {
	_ = os.Chtimes(f.logPath(), time.Time{}, time.Now()) // it has none if it never started
	dir := filepath.Dir(f.logPath())
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var retired []fs.FileInfo
	for _, entry := range entries {
		name, isLog := strings.CutSuffix(entry.Name(), ".log")
		if _, err := os.Stat(filepath.Join(string(f), "..", name)); !isLog || !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if info, err := entry.Info(); err == nil {
			retired = append(retired, info)
		}
	}
	slices.SortFunc(retired, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range retired[min(keptLogs, len(retired)):] {
		path := filepath.Join(dir, info.Name())
		err = errors.Join(err, os.RemoveAll(path+".1"), os.RemoveAll(path))
	}
	return err
}
