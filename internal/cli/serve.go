package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/serve"
)

// The least retention: a few checkpoints' worth.
const (
	minRetention     = time.Hour
	minRetentionSize = 16 << 20
)

func init() { register(sectionRun, serveCommand) }

func serveCommand(a *app) *cobra.Command {
	var config serve.Config
	age, size, level := durationFlag(bus.DefaultRetention.Age), sizeFlag(bus.DefaultRetention.Bytes), "info"
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the control plane",
		Long: "Run the control plane, with its own NATS server or on the cluster at --nats, until it is interrupted.\n" +
			"Instances keep running while it is stopped, and it adopts them when it starts again.",
		Example: "  tideline serve\n  tideline serve --listen 0.0.0.0 --advertise tideline.example.net",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			config.Cluster.URL = a.natsURL
			config.Data, config.Retention = a.dataDir(), bus.Retention{Age: time.Duration(age), Bytes: uint64(size)}
			if config.Retention.Age < minRetention || size < minRetentionSize {
				return invalidf("--retention is at least 1h, and --retention-size at least %s", humanize.IBytes(minRetentionSize))
			}
			if config.Logger, err = a.serverLog(level); err != nil {
				return err
			}
			go spareMemory(cmd.Context())
			if err := serve.Run(cmd.Context(), config); cmd.Context().Err() == nil {
				return err
			}
			config.Logger.Info().Msg("stopped; instances keep running")
			return nil
		},
	}
	flags, network := cmd.Flags(), &config.Network
	flags.StringVar(&network.Listen, "listen", "",
		fmt.Sprintf("the bus's `address`; beyond loopback it uses TLS (default 127.0.0.1, on the last port or %d)", serve.DefaultPort))
	flags.StringVar(&network.Advertise, "advertise", "", "the `host`, or host:port, that agents on other machines dial; it turns TLS on")
	flags.StringVar(&network.DownloadListen, "download-listen", "", "the `address` that hands out the agent over HTTPS (default: the port after the bus's)")
	flags.StringVar(&network.TLS.Cert, "tls-cert", "", "your own certificate `file`, in place of a generated one; it is read again as it changes")
	flags.StringVar(&network.TLS.Key, "tls-key", "", "the `file` with its key")
	flags.StringVar(&network.TLS.CA, "tls-ca", "", "the `file` with its CA, for agents to pin (default: they trust their system's)")
	flags.StringVar(&config.HTTP.Listen, "http", "",
		fmt.Sprintf("the `address` of the dashboard and /metrics, or off; beyond loopback it uses TLS (default 127.0.0.1, on the last port or %d)", serve.DefaultHTTPPort))
	flags.StringVar(&config.HTTP.URL, "http-url", "", "the `URL` that browsers open, if that is a proxy or another name")
	flags.StringSliceVar(&config.Cluster.Roles, "roles", nil, "with --nats, some of "+strings.Join(serve.AllRoles, ",")+" (default: all)")
	flags.StringVar(&config.Cluster.Advertise, "nats-advertise", "", "the cluster's `URL` for agents (default: that of --nats)")
	clusterFlags(cmd, &config.Cluster)
	flags.Var(&age, "retention", "how long the log is kept")
	flags.Var(&size, "retention-size", "the most log that is kept, before compression")
	flags.StringVar(&level, "log-level", level, "debug, info, warn or error")
	return cmd
}

// serverLog writes to stderr: lines for people on a terminal, and JSON anywhere else.
func (a *app) serverLog(level string) (zerolog.Logger, error) {
	least, err := zerolog.ParseLevel(level)
	if err != nil || least < zerolog.DebugLevel || least > zerolog.ErrorLevel {
		return zerolog.Nop(), invalidf("--log-level %.40q is none of debug, info, warn and error", level)
	}
	out := zerolog.SyncWriter(a.stderr)
	if file, ok := a.stderr.(*os.File); ok && term.IsTerminal(int(file.Fd())) && a.output != formatJSON {
		out = zerolog.ConsoleWriter{Out: out, TimeFormat: time.TimeOnly}
	}
	return zerolog.New(out).Level(least).With().Timestamp().Logger(), nil
}

// A sizeFlag is a number of bytes, such as 500MB or 16GiB.
type sizeFlag uint64

func (*sizeFlag) Type() string     { return "size" }
func (s *sizeFlag) String() string { return humanize.IBytes(uint64(*s)) }

func (s *sizeFlag) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	if err != nil {
		return errors.New("it is a size, such as 500MB or 16GiB")
	}
	*s = sizeFlag(bytes)
	return nil
}
