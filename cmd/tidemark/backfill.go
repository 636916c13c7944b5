package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/listener"
)

func (a *app) backfillCommand() *cobra.Command {
	var b listener.Backfill
	command := a.audited(&cobra.Command{
		Use:   "backfill",
		Short: "Admit operations that are missing behind the cursor",
		Long: "Admit the operations of a range that the event ledger lacks: after a gap, a wider filter or a\n" +
			"newly watched account. It works beside a live daemon, can be interrupted and run again,\n" +
			"and never moves the cursor. It names each operation that it admits.",
		Example: "  tidemark backfill --config tidemark.yaml " +
			"--start-cursor ledger:57500000 --end-cursor ledger:57501000 --reason 'close the gap'",
		Args: cobra.NoArgs,
	}, func(ctx context.Context, l *listener.Listener, _ []string) error {
		b.Stream, b.By, b.DryRun = a.Stream, a.intent(), a.dryRun
		return a.backfill(ctx, l, b)
	})
	addRange(command, &b.Start, &b.End)
	a.addDryRun(command)
	command.Flags().StringSliceVar(&b.Accounts, "account", nil,
		"only operations that involve this `address`; repeatable")
	return command
}

func (a *app) backfill(ctx context.Context, l *listener.Listener, b listener.Backfill) (err error) {
	limitMemory(1)
	var result struct {
		listener.Backfilled `json:",embed"`
		Findings            findings `json:",embed"`
		DryRun              bool     `json:"dryRun"`
	}
	result.DryRun, b.Observer = b.DryRun, result.Findings.observer(a)
	if result.Backfilled, err = l.Backfill(ctx, b); err != nil {
		return err
	}
	err = a.report(result, func() {
		a.say("%s%s", a.dryRunPrefix(), describeTally(result.Tally))
		for _, name := range result.Rebuilt {
			a.say("Rebuilt %s, which depends on order.", name)
		}
	})
	if err != nil {
		return err
	}
	return refuseMismatches(result.Tally)
}
