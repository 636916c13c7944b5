package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/listener"
)

func (a *app) findCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "find ID|HASH|ADDRESS",
		Short:   "Show what became of an operation, a transaction or an account's newest operations",
		Example: "  tidemark find 246960653879877633",
		Args:    cobra.ExactArgs(1),
		RunE: a.withListener(func(ctx context.Context, l *listener.Listener, args []string) error {
			found, err := l.Find(ctx, args[0])
			if err != nil {
				return err
			}
			rows := [][]string{{"STREAM", "OPERATION", "STATUS", "TYPE", "DETAIL"}}
			for _, fate := range found.Operations {
				rows = append(rows, []string{fate.Stream, fate.OperationID, string(fate.Status), fate.Type, describeFate(fate)})
			}
			return a.report(found, func() {
				switch {
				case len(found.Operations) > 0:
					a.table(rows)
				case found.Complete:
					a.say("No stream has recorded this %s.", found.Kind)
				default:
					a.say("Nothing was found, but the search was not complete, so this %s may exist.", found.Kind)
				}
				for _, note := range found.Notes {
					a.say("%s", note)
				}
			})
		}),
	}
}

func describeFate(fate listener.OperationStatus) string {
	switch {
	case fate.Entry != nil:
		return fmt.Sprintf("entry %d, %s: %s", fate.Entry.ID, fate.Entry.Reason, fate.Entry.Detail)
	case len(fate.Rejections) > 0:
		return fate.Rejections[0].Detail
	case len(fate.Transfers) == 1:
		return fmt.Sprintf("%s %s", fate.Transfers[0].Amount, fate.Transfers[0].Asset)
	case len(fate.Transfers) > 1:
		return fmt.Sprintf("%d transfers", len(fate.Transfers))
	}
	return fate.Note
}
