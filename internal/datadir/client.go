package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/tideline/tideline/schemas"
)

// ErrNoServer is returned by OwnerCredential when no server runs on the folder.
var ErrNoServer = errors.New("no server is running")

// OwnerCredential is how a client on this machine reaches the server of a data
// folder. It gives none while that server is stopped, since any other program
// could then hold the port and would be sent the password.
func OwnerCredential(dir string) (credential schemas.Credential, err error) {
	if dir == "" {
		return credential, errNoPath
	}
	err = readJSON(filepath.Join(dir, OwnerFile), &credential)
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && unlocked(dir):
		return schemas.Credential{}, fmt.Errorf("%w on the data folder %s; start one with: tideline serve --data %[2]s", ErrNoServer, dir)
	case errors.Is(err, fs.ErrPermission):
		return credential, fmt.Errorf("the data folder is another user's; run as that user, or ask for a credential of your own: %w", err)
	}
	return credential, err
}

func unlocked(dir string) bool {
	lock := flock.New(filepath.Join(dir, lockFile), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	got, _ := lock.TryRLock()
	return got
}
