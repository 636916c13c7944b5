package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/listener"
)

func (a *app) auditCommand() *cobra.Command {
	var q ledger.AuditQuery
	command := &cobra.Command{
		Use:     "audit",
		Short:   "List who did what and why, newest first",
		Example: "  tidemark audit\n  tidemark audit --action quarantine.replay --json",
		Args:    cobra.NoArgs,
	}
	limit := addLimit(command)
	command.Flags().StringVar(&q.Action, "action", "", "only this action's `name`, such as quarantine.replay")
	command.Flags().Int64Var(&q.Before, "before", 0, "the `id` at which the last page ended")
	command.RunE = a.withListener(func(ctx context.Context, l *listener.Listener, _ []string) error {
		q.Stream, q.Limit = a.Stream, int(*limit)
		entries, err := l.AuditLog(ctx, q)
		if err != nil {
			return err
		}
		rows := [][]string{{"ID", "AT", "STREAM", "ACTOR", "ACTION", "REASON"}}
		for _, e := range entries {
			rows = append(rows, []string{fmt.Sprint(e.ID), stamp(e.At), e.Stream, e.Actor, e.Action, e.Reason})
		}
		result := map[string][]ledger.AuditEntry{"entries": entries}
		return a.report(result, func() { a.page(rows, "audit entries", "--before", q.Limit) })
	})
	return command
}
