package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/tideline/tideline/internal/serve"
)

func init() { register(sectionRun, clusterCommand) }

func clusterCommand(a *app) *cobra.Command {
	var out, store string
	cmd := &cobra.Command{
		Use:   "cluster --out FOLDER HOST[:PORT]...",
		Short: "Write the configuration of a NATS cluster",
		Long: "Write a folder for each of three or more NATS nodes, with its certificate, the accounts and the auth callout,\n" +
			"and a folder with what every copy of tideline serve needs in its data folder.\n" +
			"They are for the installation in --data, which is made if there is none. No server is contacted.",
		Example: "  tideline cluster --out cluster nats1.example.net nats2.example.net nats3.example.net",
		RunE: func(_ *cobra.Command, nodes []string) error {
			written, err := serve.WriteCluster(a.dataDir(), out, store, nodes)
			if err != nil {
				return err
			}
			return a.result(written, func() {
				a.printf("On each node, run the run.sh of its folder: %s\n", strings.Join(written.Nodes, ", "))
				a.printf("For each copy of Tideline, put the files of %s in its data folder, and run:\n  tideline serve --nats %s\n", written.Copy, written.URL)
			})
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "a new `folder` for the result, which holds secrets")
	cmd.Flags().StringVar(&store, "store", "/var/lib/tideline-nats", "the `folder` on each node that its streams go beneath")
	_ = cmd.MarkFlagRequired("out")
	return cmd
}

// clusterFlags are those of every command that works on a cluster as the control plane.
func clusterFlags(cmd *cobra.Command, cluster *serve.Cluster) {
	cmd.Flags().StringVar(&cluster.CA, "nats-ca", "", "the `file` with the CA of the cluster's certificates (default: the data folder's)")
	cmd.Flags().BoolVar(&cluster.AllowUnsafe, "allow-unsafe-cluster", false, "only warn of too few nodes, no fsync or a small max_payload")
}
