// Package datadir owns the data folder: its place, its lock, the identity of
// the installation, and the credential files that clients on this machine read.
package datadir

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// Format is the version of the folder's layout.
const Format = 1

// The names in a data folder.
const (
	// OwnerFile and ViewerFile hold a schemas.Credential.
	OwnerFile  = "owner.json"
	ViewerFile = "viewer.json"
	// StoreFolder holds the embedded server's streams.
	StoreFolder = "jetstream"
	// InstallationFile holds an Installation.
	InstallationFile = "installation.json"
	// PortsFile has the ports that agents know.
	PortsFile = "ports.json"

	lockFile = "lock"
)

const (
	secretBytes = 32
	// lockPatience outlasts a client's look at the lock, and the exit of a killed server.
	lockPatience = 500 * time.Millisecond
)

// early are the folders that a data folder may have before its first start.
var early = []string{"lost+found", "secrets"}

// ErrLocked is returned by Open when another server has the folder.
var ErrLocked = errors.New("another tideline serve is using the data folder")

// Installation is what sets this Tideline apart from every other. It never changes.
type Installation struct {
	Format int `json:"format"`
	// ID labels the instances that this installation may delete.
	ID string `json:"id"`
	// Secret is the key that every password derives from.
	Secret []byte `json:"secret"`
}

// Dir is a data folder that this process has locked.
type Dir struct {
	Installation
	path string
	lock *flock.Flock
}

// Default is TIDELINE_DATA, or else tideline in the user's state folder. It is
// empty for a user who has no home.
func Default() string {
	if dir := os.Getenv("TIDELINE_DATA"); dir != "" {
		return dir
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "tideline")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".local", "state", "tideline")
}

var errNoPath = errors.New("there is no home folder to keep data in: give --data DIR or set TIDELINE_DATA")

// Open locks a data folder, and makes it first if there is none.
func Open(path string) (*Dir, error) { return open(path, lockPatience) }

func open(path string, patience time.Duration) (*Dir, error) {
	d, err := lock(path, patience)
	if err != nil {
		return nil, err
	}
	if err := d.load(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Seed gives a new data folder those of some files that are named, so that Open makes no installation of its own.
func Seed(path string, files map[string][]byte, names []string) error {
	d, err := lock(path, lockPatience)
	if err != nil {
		return err
	}
	// InstallationFile comes first among the names, and is what makes the folder exist.
	for _, name := range slices.Backward(names) {
		if content, has := files[name]; has && err == nil {
			err = d.Write(name, content)
		}
	}
	return errors.Join(err, d.Close(), syncPath(filepath.Dir(d.path)))
}

func lock(path string, patience time.Duration) (*Dir, error) {
	if path == "" {
		return nil, errNoPath
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	if err := makePrivate(path); err != nil {
		return nil, err
	}
	d := &Dir{path: path, lock: flock.New(filepath.Join(path, lockFile))}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if _, err := d.lock.TryLockContext(ctx, patience/20); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("%w %s", ErrLocked, path)
	} else if err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	}
	return d, nil
}

// Exists says whether a folder has an installation.
func Exists(path string) bool {
	_, err := os.Stat(filepath.Join(path, InstallationFile))
	return path != "" && !errors.Is(err, fs.ErrNotExist)
}

// Share is Open, but does without the lock if a server has it.
func Share(path string) (*Dir, error) {
	if !Exists(path) {
		return Open(path)
	}
	d, err := open(path, lockPatience/20)
	if !errors.Is(err, ErrLocked) {
		return d, err
	}
	d = &Dir{path: path, lock: flock.New(filepath.Join(path, lockFile))}
	return d, d.load()
}

// makePrivate gives a folder mode 0700. It refuses one that others seem to
// use, such as /var/lib, where that would break them.
func makePrivate(path string) error {
	info, err := os.Stat(path)
	if err != nil || info.Mode().Perm() == 0o700 {
		return err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	ours := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == InstallationFile || e.Name() == StoreFolder })
	shared := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.IsDir() && !slices.Contains(early, e.Name()) })
	if shared && !ours {
		return fmt.Errorf("%s holds other folders, and a data folder must be private: give a new one, such as %s, or chmod 700 it yourself",
			path, filepath.Join(path, "tideline"))
	}
	if err := os.Chmod(path, 0o700); err != nil {
		return fmt.Errorf("make the data folder private: %w", err)
	}
	return nil
}

func (d *Dir) load() error {
	path := d.Path(InstallationFile)
	switch err := readJSON(path, &d.Installation); {
	case errors.Is(err, fs.ErrNotExist):
		return d.create()
	case d.Format > Format:
		return fmt.Errorf("the data folder %s has format version %d, and this release reads up to %d: run the newer Tideline that wrote it",
			d.path, d.Format, Format)
	case err != nil:
		return err
	case d.Format < 1 || d.ID == "" || len(d.Secret) != secretBytes:
		return fmt.Errorf("%s lacks its format, id or secret: put it back from a backup", path)
	}
	return nil
}

func (d *Dir) create() error {
	if _, err := os.Stat(d.Path(StoreFolder)); err == nil {
		// A new id would disown the whole fleet.
		return fmt.Errorf("the data folder %s has a log but no %s: put that file back from a backup", d.path, InstallationFile)
	}
	d.Installation = Installation{Format: Format, ID: strings.ToLower(rand.Text()[:16]), Secret: make([]byte, secretBytes)}
	_, _ = rand.Read(d.Secret) // it never fails
	if err := d.WriteJSON(InstallationFile, d.Installation); err != nil {
		return err
	}
	return syncPath(filepath.Dir(d.path))
}

// Close lets another server have the folder.
func (d *Dir) Close() error { return d.lock.Close() }

// Path is the absolute path of a name in the folder.
func (d *Dir) Path(name ...string) string { return filepath.Join(d.path, filepath.Join(name...)) }

// Write replaces a private file of the folder, whole or not at all, and returns
// once it is on disk. It leaves a file that is right already alone, so that a
// server can start on a full disk.
func (d *Dir) Write(name string, data []byte) error {
	if old, err := os.ReadFile(d.Path(name)); err == nil && string(old) == string(data) {
		return nil
	}
	folder := filepath.Dir(d.Path(name))
	err := os.MkdirAll(folder, 0o700)
	if err == nil {
		err = renameio.WriteFile(d.Path(name), data, 0o600, renameio.WithTempDir(folder), renameio.IgnoreUmask())
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", d.Path(name), err)
	}
	return syncPath(folder)
}

// ReadJSON undoes WriteJSON.
func (d *Dir) ReadJSON(name string, value any) error { return readJSON(d.Path(name), value) }

// WriteJSON is Write for a value.
func (d *Dir) WriteJSON(name string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return d.Write(name, append(data, '\n'))
}

// Port is the port last recorded for a listener, or 0.
func (d *Dir) Port(listener string) (int, error) {
	ports, err := d.ports()
	return ports[listener], err
}

// KeepPort records a listener's port for the next start, so that agents find it again.
func (d *Dir) KeepPort(listener string, port int) error {
	ports, err := d.ports()
	if err != nil {
		return err
	}
	ports[listener] = port
	return d.WriteJSON(PortsFile, ports)
}

func (d *Dir) ports() (ports map[string]int, err error) {
	if err := d.ReadJSON(PortsFile, &ports); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if ports == nil {
		ports = map[string]int{}
	}
	return ports, nil
}

func readJSON(path string, value any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, value); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrPermission) {
		return nil // a parent that this user cannot read is not one that it has changed
	} else if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}
