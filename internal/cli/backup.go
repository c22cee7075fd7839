package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/tideline/tideline/internal/datadir"
	"github.com/tideline/tideline/internal/serve"
)

func init() { register(sectionRun, backupCommand, restoreCommand) }

func backupCommand(a *app) *cobra.Command {
	var config serve.Config
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the log, the credentials and the installation's keys",
		Long: "Save all that a new machine or cluster needs to carry on, in a new file that only you can read.\n" +
			"Run it where the data folder is. The server may be running, and is not disturbed.",
		Example: "  tideline backup tideline-$(date +%F).zip",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path := args[0]
			if _, err := os.Lstat(path); err == nil {
				return invalidf("%s exists, and nothing is overwritten", path)
			}
			if err := a.maintenance(&config); err != nil {
				return err
			}
			var conn *nats.Conn
			if _, err := datadir.OwnerCredential(config.Data); !errors.Is(err, datadir.ErrNoServer) {
				_, client, err := a.log(cmd.Context())
				if err != nil {
					return err
				}
				conn = client.Conn()
			}
			file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
			if err != nil {
				return err
			}
			defer func() { _ = file.Cleanup() }()
			summary, err := serve.Backup(cmd.Context(), config, conn, file)
			if err == nil {
				err = file.CloseAtomicallyReplace()
			}
			if err != nil {
				return err
			}
			return a.result(summary, func() {
				a.printf("Saved installation %s, with %d events, to %s. The file holds its secrets.\n", summary.Installation, summary.Events, path)
			})
		},
	}
	clusterFlags(cmd, &config.Cluster)
	return cmd
}

func restoreCommand(a *app) *cobra.Command {
	var config serve.Config
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Put a backup into a new data folder, or a new cluster",
		Long: "Put a backup into the data folder and, with --nats, its log into that cluster. Nothing is overwritten.\n" +
			"Stop the old control plane first, and start tideline serve afterwards. Each group then adopts the instances\n" +
			"that its provider lists, and keeps at least that many for a stabilization period.",
		Example: "  tideline restore --data /var/lib/tideline tideline-2027-01-02.zip",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := a.maintenance(&config); err != nil {
				return err
			}
			restored, err := serve.Restore(cmd.Context(), config, args[0])
			if err != nil {
				return err
			}
			return a.result(restored, func() {
				a.printf("Restored installation %s as of %s, with the groups: %s\n", restored.Installation, localTime(restored.Created), strings.Join(restored.Groups, ", "))
				for _, warning := range restored.Warnings {
					a.warnf("Warning: %s\n", warning)
				}
			})
		},
	}
	clusterFlags(cmd, &config.Cluster)
	return cmd
}

// maintenance completes the configuration of a command that works on the data folder.
func (a *app) maintenance(config *serve.Config) (err error) {
	a.data, a.credsFile = a.dataDir(), ""
	if config.Data, config.Cluster.URL = a.data, a.natsURL; a.data == "" {
		return invalidf("give the data folder with --data")
	}
	if config.Logger, err = a.serverLog("warn"); err != nil {
		return fmt.Errorf("set up the log: %w", err)
	}
	return nil
}
