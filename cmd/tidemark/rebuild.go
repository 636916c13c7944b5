package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/listener"
)

func (a *app) rebuildCommand() *cobra.Command {
	return a.audited(&cobra.Command{
		Use:   "rebuild NAME",
		Short: "Reset a projection and fill it again from the event ledger",
		Long: "Reset a projection and fill it again from the event ledger, in one transaction.\n" +
			"Readers see the old rows until it ends, and the stream waits for it.",
		Example: "  tidemark rebuild transfers --config tidemark.yaml --reason 'rows were edited by hand'",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, l *listener.Listener, args []string) error {
		limitMemory(1)
		show := a.showProgress()
		done, err := l.Rebuild(ctx, a.Stream, args[0], a.intent(), func(r listener.Rebuilt) {
			show(listener.Progress{Done: r.Events, Total: r.Total, Operations: r.Events})
		})
		if err != nil {
			return err
		}
		return a.report(done, func() {
			a.say("Rebuilt %s from %d events.", args[0], done.Events)
			if done.Undeclared > 0 {
				a.say("%d applied calls match none of today's declarations, and stay plain calls.", done.Undeclared)
			}
		})
	})
}
