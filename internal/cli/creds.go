package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloudinit"
	"github.com/tideline/tideline/internal/auth"
)

func init() { register(sectionRun, credsCommand) }

func credsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "creds",
		Short: "Issue, list and revoke credentials",
		Long:  "Issue, list and revoke credentials. Only the owner of the server's data folder can.",
	}
	cmd.AddCommand(
		issueCommand(a, auth.Agent, "Let an existing machine join a group that has no provider",
			"  tideline creds agent web-1 --group web | ssh web-1 sh\n  tideline creds agent web-2 --group web --out agent.json"),
		issueCommand(a, auth.Balancer, "Let a load balancer node report on a group", "  tideline creds lb edge-1 --group web --out lb.json"),
		issueCommand(a, auth.Pusher, "Let a script push a group's metrics", "  tideline creds pusher cron --group workers --out cron.json"),
		issueCommand(a, auth.Viewer, "Let someone read every group and its log", "  tideline creds viewer wallboard --out wallboard.json"),
		issueCommand(a, auth.Operator, "Let someone change every group", "  tideline creds operator ci --out ci.json"),
		listCredsCommand(a), revokeCommand(a),
	)
	return cmd
}

func (a *app) desk(ctx context.Context) (auth.Desk, error) {
	client, err := a.connect(ctx, nil)
	if err != nil {
		return auth.Desk{}, err
	}
	return auth.Desk{Conn: client.Conn()}, nil
}

func issueCommand(a *app, kind auth.Kind, short, example string) *cobra.Command {
	identity, out := auth.Identity{Kind: kind}, ""
	cmd := &cobra.Command{
		Use: string(kind) + " NAME", Short: short, Example: example,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			identity.Name = args[0]
			if err := identity.CheckIssuable(); err != nil {
				return invalidf("%v", err)
			}
			if out != "" {
				return a.issueToFile(cmd.Context(), identity, out)
			}
			return a.issueToStdout(cmd.Context(), identity)
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "write the credential to this new `file`, which only you can read")
	if kind.Grouped() {
		cmd.Use += " --group GROUP"
		cmd.Flags().StringVar(&identity.Group, "group", "", "the `group` that it reports on")
		_ = cmd.MarkFlagRequired("group")
	}
	return cmd
}

// issue returns the enrollment, and the part of it that the kind's file holds.
func (a *app) issue(ctx context.Context, identity auth.Identity) (enrollment provider.Enrollment, file any, err error) {
	desk, err := a.desk(ctx)
	if err != nil {
		return enrollment, nil, err
	}
	if enrollment, err = desk.Issue(ctx, identity); err != nil {
		return enrollment, nil, err
	}
	if strings.HasPrefix(enrollment.Config.URL, "nats://") {
		a.warnf("This credential works only on the server's machine. For others, start tideline serve with --listen and --advertise first.\n")
	}
	if identity.Kind == auth.Agent || identity.Kind == auth.Balancer {
		return enrollment, enrollment.Config, nil
	}
	return enrollment, enrollment.Config.Credential, nil
}

// issueToFile makes the file first, since a password is shown only once.
func (a *app) issueToFile(ctx context.Context, identity auth.Identity, path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return invalidf("--out: %v", err)
	}
	_, content, err := a.issue(ctx, identity)
	if err != nil {
		return errors.Join(err, file.Close(), os.Remove(path))
	}
	if err := errors.Join(writeCredential(file, content), file.Sync(), file.Close()); err != nil {
		return fmt.Errorf("the credential of %s was issued but not saved, so revoke it: %w", identity.User(), err)
	}
	a.warnf("Wrote the credential of %s to %s.\n", identity.User(), path)
	return nil
}

func writeCredential(to io.Writer, content any) error {
	encoder := json.NewEncoder(to)
	encoder.SetIndent("", "  ")
	return encoder.Encode(content)
}

func (a *app) issueToStdout(ctx context.Context, identity auth.Identity) error {
	enrollment, content, err := a.issue(ctx, identity)
	if err != nil {
		return err
	} else if identity.Kind != auth.Agent || a.output == formatJSON {
		return writeCredential(a.stdout, content)
	}
	script, err := cloudinit.InstallScript(enrollment)
	if err != nil {
		return err
	}
	if len(enrollment.Downloads) == 0 {
		a.warnf("The server hands out no agent, so tideline-agent must be installed on the machine already.\n")
	}
	a.warnf("Run this command on %s. It holds the machine's password.\n", identity.Name)
	_, err = fmt.Fprintf(a.stdout, "$([ \"$(id -u)\" = 0 ] || echo sudo) sh <<'TIDELINE'\n%sTIDELINE\n", script)
	return err
}

func listCredsCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the issued credentials",
		Args:  takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			desk, err := a.desk(cmd.Context())
			if err != nil {
				return err
			}
			issued, err := desk.List(cmd.Context())
			if err != nil {
				return err
			}
			type listed struct {
				User    string    `json:"user"`
				Kind    auth.Kind `json:"kind"`
				Group   string    `json:"group,omitempty"`
				Created time.Time `json:"created"`
			}
			var all []listed
			rows := [][]string{{"USER", "KIND", "GROUP", "CREATED"}}
			for _, one := range issued {
				all = append(all, listed{one.User(), one.Kind, one.Group, one.Created})
				rows = append(rows, []string{one.User(), string(one.Kind), one.Group, one.Created.Local().Format(time.DateTime)})
			}
			return a.result(all, func() { a.table(rows) })
		},
	}
}

func revokeCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "revoke USER",
		Short:   "End a credential and cut its connections",
		Example: "  tideline creds revoke ci\n  tideline creds revoke web.web-1",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			desk, err := a.desk(cmd.Context())
			if err == nil {
				err = desk.Revoke(cmd.Context(), args[0])
			}
			if err != nil {
				return err
			}
			return a.result(map[string]string{"revoked": args[0]}, func() { a.printf("Revoked the credential of %s.\n", args[0]) })
		},
	}
}
