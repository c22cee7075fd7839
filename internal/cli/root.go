// Package cli is the tideline command. Each subcommand has a file of its own,
// and adds itself with register.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/version"
)

// The exit codes.
const (
	exitOK      = 0
	exitFailed  = 1
	exitInvalid = 2
)

// A section is a heading of the help.
type section string

const (
	sectionRun     section = "Run Tideline:"
	sectionGroups  section = "Manage groups:"
	sectionObserve section = "See what happens:"
	sectionOffline section = "Try a policy, with no server:"
	sectionOther   section = "Other commands:"
)

var (
	sections = []section{sectionRun, sectionGroups, sectionObserve, sectionOffline, sectionOther}
	commands = map[section][]func(*app) *cobra.Command{}
)

// register adds commands to a section of the help. Call it from init.
func register(in section, build ...func(*app) *cobra.Command) {
	commands[in] = append(commands[in], build...)
}

// An app is one run of the command: its streams, and the flags that all subcommands share.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer

	// data, natsURL and credsFile are as given by flag, or "".
	data, natsURL, credsFile string
	connectTimeout           time.Duration
	output                   format

	// started says that the command line was accepted, and a subcommand has begun its work.
	started bool
	cleanUp []func()
	// unwritten is why some of the result did not reach stdout.
	unwritten error
}

// errReported ends a command with exit code 1, when it has already said why.
var errReported = errors.New("reported")

// invalidf makes an error that ends a command with exit code 2.
func invalidf(format string, args ...any) error { return api.Errorf(api.Invalid, format, args...) }

// Main runs the process's command line and returns its exit code. The first
// SIGINT or SIGTERM ends the command's context, and the second the process.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	return Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

// dieOnSignal lets the first signal end the process. It suits a command that has
// nothing to clean up, and reads or computes without looking at its context.
func dieOnSignal() { signal.Reset(os.Interrupt, syscall.SIGTERM) }

// Run runs one command line and returns its exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr, output: formatText}
	defer func() {
		for _, cleanUp := range a.cleanUp {
			cleanUp()
		}
	}()
	root := a.root()
	root.SetArgs(append([]string{}, args...)) // cobra takes nil for the process's own
	cmd, err := root.ExecuteContextC(ctx)
	switch err = cmp.Or(err, a.unwritten); {
	case err == nil:
		return exitOK
	case errors.Is(err, errReported):
		return exitFailed
	case !a.started:
		usage := cmd.UseLine()
		if cmd.HasSubCommands() {
			usage = cmd.CommandPath() + " COMMAND"
		}
		a.warnf("tideline: %v\nUsage: %s\nSee: %s --help\n", err, usage, cmd.CommandPath())
		return exitInvalid
	}
	a.warnf("tideline: %v\n", err)
	if api.CodeOf(err) == api.Invalid {
		return exitInvalid
	}
	return exitFailed
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "tideline",
		Short: "Keep groups of VMs at the size that their load needs",
		Long: "Tideline keeps groups of VMs at the size that their load needs, and says why.\n\n" +
			"See it work with: tideline demo",
		Version:      version.String(),
		SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: checkRequiredFlags,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	flags := root.PersistentFlags()
	flags.StringVar(&a.data, "data", "", "the server's data `folder` on this machine [$TIDELINE_DATA]")
	flags.StringVar(&a.natsURL, "nats", "", "the NATS `URL`, in place of the credential's")
	flags.StringVar(&a.credsFile, "creds", "", "a credential `file`, in place of the data folder's [$TIDELINE_CREDS]")
	flags.DurationVar(&a.connectTimeout, "connect-timeout", defaultConnectTimeout, "how long to wait for the server's first answer")
	flags.VarP(&a.output, "output", "o", "text or json")
	_ = root.MarkPersistentFlagDirname("data")
	_ = root.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
	for _, in := range sections {
		root.AddGroup(&cobra.Group{ID: string(in), Title: string(in)})
		for _, build := range commands[in] {
			cmd := build(a)
			cmd.GroupID = string(in)
			root.AddCommand(cmd)
		}
	}
	root.SetHelpCommandGroupID(string(sectionOther))
	root.SetCompletionCommandGroupID(string(sectionOther))
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		if a.noteStart(cmd); cmd.Name() == "help" {
			cmd.Args = namesACommand
		}
	}
	return root
}

func namesACommand(help *cobra.Command, args []string) error {
	_, _, err := help.Root().Find(args)
	return err
}

// noteStart tells cobra's errors, which are about the command line, from a command's own.
func (a *app) noteStart(cmd *cobra.Command) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			a.started = true
			return run(cmd, args)
		}
	} else if cmd.HasSubCommands() {
		// Left to itself, cobra answers an unknown subcommand with the help and exit code 0.
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unknown command %q for %q", args[0], cmd.CommandPath())
			}
			return cmd.Help()
		}
	}
	for _, sub := range cmd.Commands() {
		a.noteStart(sub)
	}
}
