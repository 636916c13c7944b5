package listener

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/watch"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/projection"
	"github.com/tidemark/tidemark/quarantine"
)

// NotReached is the status of an operation that lies ahead of a stream's cursor.
const NotReached ledger.Outcome = "not_reached"

// Fate is what became of one operation in one stream.
type Fate struct {
	Stream      string `json:"stream"`
	OperationID string `json:"operationId"`

	// Status is that of the ledger's row. Without one it is rejected,
	// passed_over or not_reached, and Note may say more.
	Status ledger.Outcome `json:"status"`
	Note   string         `json:"note,omitzero"`

	Type         string                `json:"type,omitzero"`
	FeedPosition int64                 `json:"feedPosition,omitzero"`
	RecordedAt   time.Time             `json:"recordedAt,omitzero"`
	Fingerprint  ledger.Fingerprint    `json:"fingerprint,omitzero"`
	Payload      jsontext.Value        `json:"payload,omitzero"`
	Memo         string                `json:"memo,omitzero"`
	Transfers    []projection.Transfer `json:"transfers,omitempty"`
	Entry        *quarantine.Entry     `json:"entry,omitzero"`
	Rejections   []ledger.Rejection    `json:"rejections,omitempty"`
}

// Found is the result of a search.
type Found struct {
	Kind  string `json:"kind"` // operation, transaction or account
	Fates []Fate `json:"fates"`

	// Complete says that no stream has recorded more than Fates. If it is false, an
	// empty Fates is not a no, and Notes say what could not be searched.
	Complete bool     `json:"complete"`
	Notes    []string `json:"notes"`
}

var (
	transactionHash = regexp.MustCompile(`^[0-9a-fA-F]{64}$`)
	// addressShape is an address with a character lost or added, or any one replaced.
	addressShape = regexp.MustCompile(`^(?i:[GC][A-Z0-9]{53,57}|M[A-Z0-9]{66,70}|[A-Z0-9]{56}|[A-Z0-9]{69})$`)
)

// Find looks for an operation id, a transaction hash or an address in every stream.
// A mistyped address is a [*UsageError], unless it is some event's id.
func (l *Listener) Find(ctx context.Context, query string) (Found, error) {
	found := Found{Kind: "operation", Complete: true}
	if query = strings.TrimSpace(query); query == "" || len(query) > 1000 || quarantine.HasSeed(query) || ledger.Escape([]byte(query)) != query {
		return found, fault.Usage("search for an operation id, a transaction hash or an address, and never for a secret seed")
	}
	s := &search{listener: l, found: &found, answers: map[string]located{}, scanLeft: scanTime}
	address, notAnAddress := watch.ParseAddress(query)
	if notAnAddress == nil {
		found.Kind, s.text = "account", address
	} else if transactionHash.MatchString(query) {
		found.Kind, s.text = "transaction", strings.ToLower(query)
	}

	cursors, err := ledger.ReadCursors(ctx, l.db.DB)
	if err != nil {
		return found, err
	}
	// A stream with few events is soon searched, and leaves its time to the others.
	slices.SortStableFunc(cursors, func(a, b ledger.Cursor) int { return cmp.Compare(a.FeedPosition, b.FeedPosition) })
	for i, cursor := range cursors {
		var ids []string
		if found.Kind != "operation" {
			if ids, err = s.in(ctx, cursor, len(cursors)-i); err != nil {
				return found, err
			}
		}
		// Outside Horizon's streams an id can be any text, also a hash or an address.
		if (found.Kind == "operation" || cursor.Kind != ledger.HorizonStream) && !slices.Contains(ids, query) {
			ids = append(ids, query)
		}
		for _, id := range ids {
			fate, err := l.fateOf(ctx, cursor.Stream, id)
			if err != nil {
				return found, err
			}
			if fate.Status != "" {
				found.Fates = append(found.Fates, fate)
			}
		}
	}
	slices.SortStableFunc(found.Fates, func(a, b Fate) int { return strings.Compare(a.Stream, b.Stream) })
	if len(found.Fates) == 0 && notAnAddress != nil && addressShape.MatchString(query) {
		return found, fault.Usage("%w", notAnAddress)
	}
	return found, nil
}

// fateOf leaves the status empty if the stream has nothing to say of the id.
func (l *Listener) fateOf(ctx context.Context, stream, id string) (Fate, error) {
	db, fate := l.db.DB, Fate{Stream: stream, OperationID: id}
	cursor, err := ledger.ReadCursor(ctx, db, stream)
	if err != nil {
		return fate, err
	}
	if fate.Rejections, err = ledger.Rejections(ctx, db, ledger.RejectionQuery{Stream: stream, OperationID: id, Limit: 10}); err != nil {
		return fate, err
	}
	records, err := ledger.Find(ctx, db, stream, id)
	if err != nil {
		return fate, err
	}
	if len(records) == 0 {
		fate.explainAbsence(cursor)
		if cursor.PrunedPosition > 0 {
			err = fate.recallPruned(ctx, db)
		}
		return fate, err
	}

	r := records[0]
	fate.Status, fate.Type, fate.FeedPosition, fate.RecordedAt = r.Status, r.Type, r.FeedPosition, r.RecordedAt
	fate.Fingerprint, fate.Payload = r.Fingerprint, r.Payload
	item, _ := (&commit.Rules{Kind: cursor.Kind}).Restore(new(ledger.Parser), r.Event, true)
	if item.Problem() == "" {
		fate.Memo, fate.Transfers = item.Memo.Text, item.Transfers
	}
	if r.Status == ledger.Quarantined {
		entries, err := quarantine.Of(ctx, db, stream, id)
		if err != nil || len(entries) == 0 {
			return fate, err
		}
		fate.Entry = &entries[0]
	}
	return fate, nil
}

// recallPruned fills in what is left of an event whose row in the ledger was pruned, if anything is.
func (f *Fate) recallPruned(ctx context.Context, db ledger.DB) error {
	const (
		transfers = `
			select leg, kind, coalesce(from_account, ''), coalesce(to_account, ''), coalesce(to_muxed_id::text, ''),
			       asset, amount::text, coalesce(sent_asset, ''), coalesce(sent_amount::text, ''), type, coalesce(memo, '')
			from tidemark.transfers where stream_name = $1 and operation_id = $2 order by leg`
		otherTraces = `
			select exists (select from tidemark.contract_calls where stream_name = $1 and operation_id = $2)
			    or exists (select from tidemark.pruned_events where stream_name = $1 and operation_id = $2)`
	)
	var t projection.Transfer
	columns := []any{&t.Leg, &t.Kind, &t.From, &t.To, &t.ToMuxedID, &t.Asset, (*string)(&t.Amount),
		&t.SentAsset, (*string)(&t.SentAmount), &f.Type, &f.Memo}
	_, err := pgx.ForEachRow(db.Query(ctx, transfers, f.Stream, f.OperationID), columns, func() error {
		f.Transfers = append(f.Transfers, t)
		return nil
	})
	applied := len(f.Transfers) > 0
	if err == nil && !applied {
		err = db.QueryRow(ctx, otherTraces, f.Stream, f.OperationID).Scan(&applied)
	}
	if applied {
		f.Status, f.Note = ledger.Applied, "Its payload has since been pruned from the ledger."
	}
	return err
}

func (f *Fate) explainAbsence(cursor ledger.Cursor) {
	token, err := strconv.ParseInt(f.OperationID, 10, 64)
	switch {
	case len(f.Rejections) > 0:
		f.Status = ledger.Rejected
	case err != nil || token < 1<<32 || cursor.Kind != ledger.HorizonStream || cursor.Retired:
	case token > cursor.Token && uint32(token>>32) > cursor.Ledger:
		f.Status, f.Note = NotReached, "It lies ahead of the cursor."
	case token <= cursor.Start:
		f.Status, f.Note = ledger.PassedOver, "It lies before the stream's start."
	case token <= cursor.PrunedToken:
		f.Status, f.Note = ledger.PassedOver, "This part of the ledger was pruned, so it may have been applied."
	default:
		f.Status, f.Note = ledger.PassedOver, "The cursor has passed it: it was filtered out, lies in a gap, failed or does not exist."
	}
}
