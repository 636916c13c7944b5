package main

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/listener"
)

func (a *app) runCommand() *cobra.Command {
	var options listener.RunOptions
	var d daemon
	command := &cobra.Command{
		Use:   "run",
		Short: "Migrate the database, then follow the chain",
		Long: "Migrate the database, then follow the chain until stopped.\n\n" +
			"A stream begins at --start-cursor, or now, and from then on resumes from its cursor.\n" +
			"A --start-cursor behind the cursor replays and verifies that range first.\n" +
			"With --end-cursor the run ends there, and works beside a live daemon.",
		Example: "  tidemark run --network testnet\n" +
			"  tidemark run --config tidemark.yaml --database-url postgres://app@db/app\n" +
			"  tidemark run --config tidemark.yaml --start-cursor ledger:57500000 --end-cursor ledger:57500100",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			a.endless.Store(options.End.IsZero())
			options.Stream, options.Reason = a.Stream, a.reason
			// A run with an end may work beside the daemon, which already listens on
			// any address that the file or the environment gives.
			if !options.End.IsZero() && !a.typed["listen"] {
				d.address = noAddress
			}
			return a.run(command.Context(), d, options)
		},
	}
	addRange(command, &options.Start, &options.End)
	command.Flags().BoolVar(&options.AcceptGap, "accept-gap", false,
		"skip the history before --start-cursor, which must be ledger:N or a paging token")
	a.addReason(command)
	d.addFlags(command)
	return command
}

func (a *app) run(ctx context.Context, d daemon, options listener.RunOptions) (err error) {
	var c listener.Config
	if c, d.keys, err = a.daemonConfig(); err != nil {
		return err
	}
	if err := options.Validate(c); err != nil {
		return err
	}
	if err := d.listen(a.log); err != nil {
		return err
	}
	if d.listener, err = a.connectWith(ctx, createDatabase, c); err != nil {
		return err
	}
	a.daemon = options.End.IsZero()
	limitMemory(len(c.Streams))
	tallies, err := a.serve(ctx, d, options)
	if a.daemon {
		return err
	}
	if printErr := a.printTallies(tallies); err != nil || printErr != nil || ctx.Err() != nil {
		return cmp.Or(err, printErr, ctx.Err())
	}
	for _, tally := range tallies {
		if err := refuseMismatches(tally); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) printTallies(tallies map[string]ledger.Tally) error {
	return a.report(map[string]map[string]ledger.Tally{"streams": tallies}, func() {
		for _, name := range slices.Sorted(maps.Keys(tallies)) {
			a.say("%s: %s", name, describeTally(tallies[name]))
		}
	})
}

func refuseMismatches(t ledger.Tally) error {
	switch {
	case t.Stale > 0:
		return mismatches("met %d stale operations and %d conflicts; see `tidemark rejections`, "+
			"and if the filter was widened run `tidemark backfill`", t.Stale, t.Conflict)
	case t.Conflict > 0:
		return mismatches("met %d conflicts; `tidemark rejections` names the fields that differ", t.Conflict)
	}
	return nil
}
