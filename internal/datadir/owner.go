package datadir

import (
	"io/fs"
	"os"
	"syscall"
)

// GiveBack hands all that root has made in another user's folder to that user. For anybody else it does nothing.
func (d *Dir) GiveBack() error {
	var folder syscall.Stat_t
	if err := syscall.Stat(d.path, &folder); err != nil || os.Geteuid() != 0 || folder.Uid == 0 {
		return err
	}
	// No link that the user has put there leads out of a root.
	root, err := os.OpenRoot(d.path)
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(root.FS(), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return root.Lchown(path, int(folder.Uid), int(folder.Gid))
	})
}
