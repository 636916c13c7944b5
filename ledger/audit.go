package ledger

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"
)

// Intent says who does something and why.
type Intent struct {
	Actor  string
	Reason string
}

// Audit appends a row to the audit log. Call it in the action's transaction.
// The detail is stored as JSON; its shape depends on the action.
func Audit(ctx context.Context, db DB, stream, action string, by Intent, detail any) error {
	encoded, err := json.Marshal(detail, json.Deterministic(true))
	if err != nil {
		return err
	}
	_, err = db.Exec(ctx, `insert into tidemark.audit_log (stream_name, actor, action, reason, detail) values ($1, $2, $3, $4, $5)`,
		stream, Escape([]byte(by.Actor)), action, Escape([]byte(by.Reason)), encoded)
	return err
}

// AuditEntry is a row of the audit log.
type AuditEntry struct {
	ID     int64          `json:"id,string"`
	At     time.Time      `json:"at"`
	Stream string         `json:"stream"`
	Actor  string         `json:"actor"`
	Action string         `json:"action"`
	Reason string         `json:"reason"`
	Detail jsontext.Value `json:"detail"`
}

// AuditQuery selects audit entries. Zero fields select everything.
type AuditQuery struct {
	Stream string
	Action string
	Before int64 // the id at which the previous page ended
	Limit  int
}

// AuditLog lists audit entries, newest first.
func AuditLog(ctx context.Context, db DB, q AuditQuery) ([]AuditEntry, error) {
	const query = `
		select id, at, stream_name, actor, action, reason, detail from tidemark.audit_log
		where ($1 = '' or stream_name = $1) and ($2 = '' or action = $2) and ($3::bigint = 0 or id < $3)
		order by id desc limit nullif($4::int, 0)`
	return pgx.CollectRows(db.Query(ctx, query, q.Stream, q.Action, q.Before, q.Limit), pgx.RowToStructByPos[AuditEntry])
}
