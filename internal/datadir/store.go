package datadir

import (
	"io/fs"
	"os"
	"path/filepath"
)

// asideFolder holds a store that is being filled.
const asideFolder = "restoring"

// ReplaceStore has fill make a StoreFolder in another folder, and puts that in
// the place of the present one once all of it is on disk.
func (d *Dir) ReplaceStore(fill func(aside string) error) error {
	aside := d.Path(asideFolder)
	made := filepath.Join(aside, StoreFolder)
	for _, step := range []func() error{
		func() error { return os.RemoveAll(made) },
		func() error { return os.MkdirAll(aside, 0o700) },
		func() error { return syncPath(d.path) },
		func() error { return fill(aside) },
		func() error { return syncTree(made) },
		func() error { return os.RemoveAll(d.Path(StoreFolder)) },
		func() error { return os.Rename(made, d.Path(StoreFolder)) },
		func() error { return os.Remove(aside) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return syncPath(d.path)
}

// StoreUnfinished says that a ReplaceStore has failed or was cut short.
func (d *Dir) StoreUnfinished() bool {
	_, err := os.Stat(d.Path(asideFolder))
	return err == nil
}

func syncTree(root string) error {
	return filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return syncPath(path)
	})
}
