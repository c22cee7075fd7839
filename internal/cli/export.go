package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/terminal"
	"github.com/tideline/tideline/schemas"
)

func init() { register(sectionObserve, exportCommand) }

func exportCommand(a *app) *cobra.Command {
	var since, until timeFlag
	cmd := &cobra.Command{
		Use:   "export GROUP",
		Short: "Print a group's log, one CloudEvent a line",
		Long: "Print a group's log, one CloudEvent a line. It starts at the group's creation or at a checkpoint,\n" +
			"so that it replays: with --since, at the last checkpoint before that time.",
		Example:           "  tideline export web --since 2h > web.jsonl\n  tideline export web | tideline replay --verify -",
		Args:              groupArgs(1, 1),
		ValidArgsFunction: a.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !until.IsZero() && until.Before(since.Time) {
				return invalidf("--until (%s) is before --since (%s)", &until, &since)
			}
			log, _, err := a.log(cmd.Context())
			if err != nil {
				return err
			}
			return a.export(cmd.Context(), log, args[0], since.Time, until.Time)
		},
	}
	cmd.Flags().Var(&since, "since", "the start: 2h, 14:30 or 2027-01-02T14:30:00Z")
	cmd.Flags().Var(&until, "until", "the end, in the same forms")
	return cmd
}

func (a *app) export(ctx context.Context, log *bus.Log, name string, since, until time.Time) error {
	spareTime()
	// A read would wait for the server to come back, however long that takes.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	log.Conn().SetDisconnectErrHandler(func(*nats.Conn, error) { cancel(errors.New("the server went away, so the export is incomplete")) })
	out := bufio.NewWriterSize(a.stdout, 64<<10)
	err := log.History(ctx, name, since, until, func(message bus.Message) error {
		record := message.Record()
		if record.Err == nil {
			return printEvent(out, record.Event)
		}
		a.warnBadEvent(record)
		return nil
	})
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if flushErr := out.Flush(); err == nil {
		return flushErr
	}
	return err
}

func printEvent(out io.Writer, event schemas.Event) error {
	data, err := event.Encode()
	if err == nil {
		_, err = out.Write(append(escapeControls(data), '\n'))
	}
	return err
}

func (a *app) warnBadEvent(record group.Record) {
	a.warnf("tideline: skipped the bad event at sequence %d: %s\n", record.Sequence, terminal.Line(record.Err.Error()))
}
