package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/listener"
)

func (a *app) rejectionsCommand() *cobra.Command {
	var q ledger.RejectionQuery
	var code string
	command := &cobra.Command{
		Use:     "rejections",
		Short:   "List conflicts, stale operations and invalid events, newest first",
		Example: "  tidemark rejections\n  tidemark rejections --code EVENT_ID_CONFLICT --json",
		Args:    cobra.NoArgs,
	}
	limit := addLimit(command)
	command.Flags().StringVar(&code, "code", "",
		"only this `code`: EVENT_ID_CONFLICT, STALE_INGESTION_EVENT or INVALID_EVENT")
	command.Flags().Int64Var(&q.Before, "before", 0, "the `id` at which the last page ended")
	command.RunE = a.withListener(func(ctx context.Context, l *listener.Listener, _ []string) error {
		q.Stream, q.Code, q.Limit = a.Stream, ledger.Code(strings.ToUpper(code)), int(*limit)
		rejections, err := l.Rejections(ctx, q)
		if err != nil {
			return err
		}
		rows := [][]string{{"ID", "STREAM", "OPERATION", "CODE", "SEEN", "LAST SEEN", "DETAIL"}}
		for _, r := range rejections {
			rows = append(rows, []string{
				fmt.Sprint(r.ID), r.Stream, r.OperationID, string(r.Code), fmt.Sprint(r.Count),
				stamp(r.LastSeenAt), r.Detail,
			})
		}
		result := map[string][]ledger.Rejection{"rejections": rejections}
		return a.report(result, func() { a.page(rows, "rejections", "--before", q.Limit) })
	})
	return command
}
