package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/listener"
)

func (a *app) streamCommand() *cobra.Command {
	reset := a.audited(&cobra.Command{
		Use:   "reset [NAME]",
		Short: "After a network reset: archive a stream's rows and start it again",
		Long: "After a network reset: move a stream's rows to a retired stream, keep its watch list,\n" +
			"and let its next run start at the new chain's oldest ledger.",
		Example: "  tidemark stream reset --stream deposits --reason 'testnet was reset'",
		Args:    a.streamArgument,
	}, func(ctx context.Context, l *listener.Listener, _ []string) error {
		archive, err := l.ResetStream(ctx, a.Stream, a.intent())
		if err != nil {
			return err
		}
		return a.report(map[string]string{"archive": archive}, func() {
			a.say("The old rows are kept under the stream name %s.", archive)
			a.say("Operation ids will be used again, so archive your own projections' tables too before the next run.")
		})
	})
	retire := a.audited(&cobra.Command{
		Use:     "retire [NAME]",
		Short:   "End a stream for good, and keep its rows",
		Example: "  tidemark stream retire --stream old-deposits --reason 'replaced by deposits'",
		Args:    a.streamArgument,
	}, func(ctx context.Context, l *listener.Listener, _ []string) error {
		if err := l.RetireStream(ctx, a.Stream, a.intent()); err != nil {
			return err
		}
		return a.report(map[string]bool{"retired": true}, func() { a.say("The stream is retired.") })
	})
	return parent("stream", "Reset or retire a stream", reset, retire)
}

// streamArgument takes a stream's name in place of --stream.
func (a *app) streamArgument(command *cobra.Command, args []string) error {
	switch {
	case len(args) > 1 || len(args) == 1 && a.Stream != "" && a.Stream != args[0]:
		return fault.Usage("name one stream")
	case len(args) == 1:
		return command.Flags().Set("stream", args[0])
	}
	return nil
}
