package serve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/backup"
	"github.com/tideline/tideline/internal/datadir"
)

var (
	// identityFiles are what it takes to reach an installation's bus.
	identityFiles = []string{datadir.InstallationFile, caKeyFile, CAFile}
	// keptFiles are the files and folders of a data folder that a start cannot make again.
	keptFiles = append([]string{datadir.PortsFile, AllowedFile, "secrets"}, identityFiles...)
)

// Backup writes a backup of a data folder and its bus. Conn is the owner's
// connection to the server that runs on the folder, or nil if none does.
func Backup(ctx context.Context, config Config, conn *nats.Conn, out io.Writer) (summary *backup.Summary, err error) {
	files, err := readKept(config.Data)
	if err != nil {
		return nil, err
	}
	var installation datadir.Installation
	if json.Unmarshal(files[datadir.InstallationFile], &installation) != nil {
		return nil, api.Errorf(api.Invalid, "%s is not the data folder of an installation", config.Data)
	}
	if conn != nil {
		return backup.Write(ctx, out, conn, installation.ID, files)
	}
	if _, err := os.Stat(filepath.Join(config.Data, datadir.StoreFolder)); err != nil && config.Cluster.URL == "" {
		return nil, api.Errorf(api.Invalid, "%s has no log, and no server runs on it; for a cluster's copy, start it or give --nats", config.Data)
	}
	folder, err := lockFolder(config)
	if err != nil {
		return nil, err
	}
	defer folder.release(&err)
	err = folder.maintain(ctx, nil, func(ctx context.Context, _ *Server, link link) (err error) {
		summary, err = backup.Write(ctx, out, link.conn, installation.ID, files)
		return err
	})
	return summary, err
}

func readKept(data string) (map[string][]byte, error) {
	folder, files := os.DirFS(data), map[string][]byte{}
	for _, name := range keptFiles {
		err := fs.WalkDir(folder, name, func(path string, _ fs.DirEntry, err error) error {
			// Stat follows links, which is how secret stores hand out their files.
			info, missing := fs.Stat(folder, path)
			if err == nil && missing == nil && info.Mode().IsRegular() {
				files[path], err = fs.ReadFile(folder, path)
			}
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("read the data folder %s: %w", data, err)
		}
	}
	return files, nil
}
