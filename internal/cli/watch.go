package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/internal/terminal"
	"github.com/tideline/tideline/schemas"
)

func init() { register(sectionObserve, watchCommand) }

func watchCommand(a *app) *cobra.Command {
	var (
		since   timeFlag
		durable string
	)
	cmd := &cobra.Command{
		Use:   "watch [GROUP]",
		Short: "Follow decisions as they are made",
		Long: "Follow the decisions of one group or of all, through restarts of the server. With -o json each is one CloudEvent a line.\n" +
			"With --durable the server remembers what was printed, and the next watch of that name goes on from there.\n" +
			"A new name starts at the oldest decision in the log, or at --since.",
		Example:           "  tideline watch web --since 1h\n  tideline watch --durable audit -o json >> decisions.jsonl",
		Args:              groupArgs(0, 1),
		ValidArgsFunction: a.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, name := cmd.Context(), append(args, "*")[0]
			if cmd.Flags().Changed("durable") && !schemas.ValidName(durable) {
				return invalidf("--durable %.80q: a name is %s", durable, schemas.NameRule)
			}
			log, client, err := a.log(ctx)
			if err != nil {
				return err
			}
			w := &watcher{app: a, log: log, subject: schemas.LogSubject(name, schemas.TopicDecision), since: since.Time}
			if durable != "" {
				w.durable = "watch_" + client.User() + "_" + durable
			}
			if err := w.start(ctx, name); err != nil {
				return err
			}
			return w.run(ctx)
		},
	}
	cmd.Flags().Var(&since, "since", "start in the past: 1h, 14:30 or 2027-01-02T14:30:00Z")
	cmd.Flags().StringVar(&durable, "durable", "", "a `name` under which the server remembers what was printed")
	return cmd
}

type watcher struct {
	*app
	log     *bus.Log
	subject string
	since   time.Time
	durable string

	// after is the last sequence printed, or the one to start behind.
	after uint64
	// broken is why nothing more can be printed.
	broken error
}

func (w *watcher) start(ctx context.Context, name string) error {
	if w.durable != "" {
		if err := w.log.CreateDurable(ctx, w.durable, w.subject, w.since); err != nil {
			return err
		}
	} else if w.since.IsZero() {
		extent, err := w.log.State(ctx)
		if err != nil {
			return err
		}
		w.after = extent.LastSeq
	}
	if _, known, err := w.log.Last(ctx, schemas.LogSubject(name, ">")); err != nil {
		return err
	} else if !known && name != "*" {
		w.warnf("There is no group %q yet.\n", name)
	}
	if w.output == formatText {
		w.warnf("Watching for decisions; Ctrl-C stops.\n")
	}
	return nil
}

func (w *watcher) run(ctx context.Context) error {
	for reported := ""; ; stage.Sleep(ctx, time.Second) {
		var err error
		if w.durable != "" {
			err = w.log.FollowDurable(ctx, w.durable, w.print)
		} else {
			err = w.log.Follow(ctx, bus.Query{Subjects: []string{w.subject}, After: w.after, Since: w.since}, w.print)
		}
		switch {
		case w.broken != nil || ctx.Err() != nil:
			return w.broken
		case errors.Is(err, bus.ErrNoDurable), w.log.Conn().IsClosed():
			return err
		case err.Error() != reported:
			reported = err.Error()
			w.warnf("Trying again: %v\n", err)
		}
	}
}

func (w *watcher) print(message bus.Message) error {
	if message.Sequence <= w.after {
		return nil // its acknowledgement was lost
	}
	record := message.Record()
	switch decision, valid := record.Data.(*schemas.Decision); {
	case !valid:
		w.warnBadEvent(record)
	case w.output == formatJSON:
		w.broken = printEvent(w.stdout, record.Event)
	default:
		size := fmt.Sprintf("%d -> %d", decision.PreviousTargetSize, decision.TargetSize)
		if decision.Type() == schemas.TypeHold {
			size = fmt.Sprintf("stays %d", decision.TargetSize)
		}
		line := fmt.Sprintf("%s  %s  %-8s  %s", localTime(message.Stored), record.Group, size, decision.Reason)
		_, w.broken = fmt.Fprintln(w.stdout, terminal.Line(line))
	}
	w.after = message.Sequence
	return w.broken
}
