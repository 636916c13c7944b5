package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/internal/app/config"
	"github.com/tidemark/tidemark/internal/app/watchfile"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/listener"
	"github.com/tidemark/tidemark/migrations"
)

func (a *app) watchCommand() *cobra.Command {
	add := &cobra.Command{
		Use:     "add ADDRESS…",
		Short:   "Watch G, C or M addresses from now on",
		Example: "  tidemark watch add --stream deposits GDK36SR7ZTTRPMBYRPGCOSPLYFEK3GLJWI7UL3Q3MBP5LB3YK5VMI6ET",
		Args:    cobra.MinimumNArgs(1),
		RunE:    func(command *cobra.Command, args []string) error { return a.watch(command.Context(), args) },
	}
	remove := &cobra.Command{
		Use:     "remove ADDRESS…",
		Short:   "Stop watching addresses",
		Example: "  tidemark watch remove --stream deposits GDK36SR7ZTTRPMBYRPGCOSPLYFEK3GLJWI7UL3Q3MBP5LB3YK5VMI6ET",
		Args:    cobra.MinimumNArgs(1),
		RunE: a.withListener(func(ctx context.Context, l *listener.Listener, args []string) error {
			removed, err := l.Unwatch(ctx, a.Stream, args, a.intent())
			if err != nil {
				return err
			}
			return a.report(map[string]int64{"removed": removed}, func() { a.say("%d removed.", removed) })
		}),
	}
	list := &cobra.Command{
		Use:     "list",
		Short:   "Print the watched addresses",
		Example: "  tidemark watch list --stream deposits > accounts.txt",
		Args:    cobra.NoArgs,
		RunE:    a.withListener(a.listWatched),
	}
	load := a.importCommand()
	for _, command := range []*cobra.Command{add, remove, load} {
		a.addReason(command)
	}
	return parent("watch", "Keep a stream's list of watched accounts", add, remove, load, list)
}

func (a *app) importCommand() *cobra.Command {
	var column string
	command := &cobra.Command{
		Use:   "import FILE",
		Short: "Watch the addresses in a list or a spreadsheet's CSV, all or none",
		Example: "  tidemark watch import --stream deposits wallets.csv\n" +
			"  tidemark watch import --stream deposits --column 'Deposit address' - < export.csv",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) (err error) {
			file := os.Stdin
			if args[0] != "-" {
				if file, err = os.Open(args[0]); err != nil {
					return fault.Usage("%w", err)
				}
				defer file.Close()
			}
			addresses, err := watchfile.Read(file, column)
			if err != nil {
				return fault.Usage("%s: %w; nothing was imported", args[0], err)
			}
			return a.watch(command.Context(), addresses)
		},
	}
	command.Flags().StringVar(&column, "column", "", "the column's `heading` or number, if several hold addresses")
	return command
}

// watch creates the tables if there are none, since a list is often filled before
// the first run. It upgrades none, as that would stop a running daemon.
func (a *app) watch(ctx context.Context, addresses []string) error {
	l, err := a.connect(ctx, createDatabase)
	if err != nil {
		return err
	}
	err = l.CheckSchema(ctx)
	if version, ok := errors.AsType[*migrations.VersionError](err); ok && version.Database == 0 {
		_, err = l.Migrate(ctx)
	}
	if err != nil {
		return err
	}
	if err := a.refuseStrayStream(ctx, l); err != nil {
		return err
	}
	added, err := l.Watch(ctx, a.Stream, addresses, a.intent())
	if err != nil {
		return err
	}
	return a.report(map[string]int64{"given": int64(len(addresses)), "added": added}, func() {
		a.say("%d added, %d already watched. For their earlier operations, run `tidemark backfill`.",
			added, int64(len(addresses))-added)
	})
}

// refuseStrayStream keeps a missing or mistyped --stream from filling a list that nothing reads.
func (a *app) refuseStrayStream(ctx context.Context, l *listener.Listener) error {
	if a.file.Streams != nil {
		return nil
	}
	streams, err := l.Status(ctx)
	var names []string
	for _, s := range streams {
		if s.Kind == ledger.HorizonStream && s.State != listener.Retired {
			names = append(names, s.Name)
		}
	}
	if name := cmp.Or(a.Stream, config.DefaultStream); names != nil && !slices.Contains(names, name) {
		return fault.Usage("the database has the streams %v and no stream %q; "+
			"give --stream, or the --config that defines it", names, name)
	}
	return err
}

func (a *app) listWatched(ctx context.Context, l *listener.Listener, _ []string) error {
	const step = 50_000
	var all []string
	for after := ""; ; after = all[len(all)-1] {
		page, err := l.Watched(ctx, a.Stream, after, step)
		if err != nil {
			return err
		}
		all = append(all, page...)
		if len(page) < step {
			break
		}
	}
	return a.report(map[string][]string{"accounts": all}, func() {
		out := bufio.NewWriter(a.out)
		for _, account := range all {
			_, _ = fmt.Fprintln(out, account) // as in say
		}
		_ = out.Flush()
	})
}
