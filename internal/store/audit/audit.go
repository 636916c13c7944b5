// Package audit holds the SQL of the table audit_log, which says who changed what, and why.
package audit

import (
	"context"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/tidemark/tidemark/internal/canonical"
	"github.com/tidemark/tidemark/internal/postgres"
	"github.com/tidemark/tidemark/ledger"
)

// Record appends a row to the audit log. Call it in the action's transaction.
// The detail is stored as JSON; its shape depends on the action.
func Record(ctx context.Context, db postgres.DB, stream, action string, by ledger.Intent, detail any) error {
	const insert = `
		insert into tidemark.audit_log (stream_name, actor, action, reason, detail) values ($1, $2, $3, $4, $5)`
	encoded, err := json.Marshal(detail, json.Deterministic(true))
	if err != nil {
		return err
	}
	actor, reason := canonical.Escape([]byte(by.Actor)), canonical.Escape([]byte(by.Reason))
	_, err = db.Exec(ctx, insert, stream, actor, action, reason, encoded)
	return err
}

// List lists audit entries, newest first.
func List(ctx context.Context, db postgres.DB, q ledger.AuditQuery) ([]ledger.AuditEntry, error) {
	const query = `
		select id, at, stream_name, actor, action, reason, detail from tidemark.audit_log
		where ($1 = '' or stream_name = $1) and ($2 = '' or action = $2) and ($3::bigint = 0 or id < $3)
		order by id desc limit nullif($4::int, 0)`
	rows := db.Query(ctx, query, q.Stream, q.Action, q.Before, q.Limit)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[ledger.AuditEntry])
}
