package maintain

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"strings"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/horizon"
	"github.com/tidemark/tidemark/ledger"
)

// Everything is the range that holds a whole stream.
var Everything = Range{-1, math.MaxInt64}

// Verified is the result of a verification.
type Verified struct {
	Events     int64 `json:"events"`     // checked in the ledger
	Operations int64 `json:"operations"` // compared with Horizon
	Findings   int64 `json:"findings"`

	// PrunedThrough is set if the range began in pruned history. Nothing up to
	// that paging token could be compared with Horizon.
	PrunedThrough int64 `json:"prunedThrough,string,omitzero"`
}

// Verifier checks a stream and writes nothing. It goes by the stored
// definition, since that is what the rows were written under.
type Verifier struct {
	Verified

	db       ledger.DB
	rules    *commit.Rules
	cursor   ledger.Cursor
	stored   *commit.Definition
	observer Observer
	compared int // operations that the stream keeps and Horizon served
}

// NewVerifier prepares to check a stream as far as its cursor stands now.
func NewVerifier(ctx context.Context, db ledger.DB, stream string, observer Observer) (*Verifier, error) {
	cursor, err := ledger.ReadCursor(ctx, db, stream)
	if err != nil {
		return nil, err
	}
	if cursor.RepairDue {
		return nil, fmt.Errorf("an upgrade has yet to fill in the old rows of stream %q; finish it with `tidemark migrate`", stream)
	}
	stored, err := commit.ReadDefinition(ctx, db, stream)
	if stored == nil {
		stored = new(commit.Definition)
	}
	rules := &commit.Rules{Stream: stream, Kind: cursor.Kind, Account: stored.Account, Filter: stored.Filter.Sorted()}
	rules.Classifier.KnownVersions, rules.Classifier.Contracts = stored.KnownVersions, stored.Contracts
	return &Verifier{db: db, rules: rules, cursor: cursor, stored: stored, observer: observer}, err
}

func (v *Verifier) find(operationID, kind, format string, args ...any) {
	v.Findings++
	v.observer.find(Finding{operationID, kind, fmt.Sprintf(format, args...)})
}

// CheckLedger checks each stored fingerprint in a range, the built-in
// projections against the ledger, and, for [Everything], that the feed is whole.
func (v *Verifier) CheckLedger(ctx context.Context, span Range) error {
	var fed int64
	expected := v.cursor.FeedPosition - v.cursor.PrunedPosition
	err := v.rules.Scan(ctx, v.db, ledger.Page{AfterToken: span.After, Through: span.Through}, func(items []*commit.Item) error {
		var sound []*commit.Item
		for _, item := range items {
			if item.FeedPosition > 0 && item.FeedPosition <= v.cursor.FeedPosition {
				fed++
			}
			if sha256.Sum256(item.Payload) != item.Fingerprint {
				v.find(item.OperationID, "fingerprint", "the stored payload does not match its fingerprint")
			} else if item.Result.Outcome == ledger.Applied {
				sound = append(sound, item)
			}
		}
		v.Events += int64(len(items))
		if span == Everything {
			v.observer.advance(Progress{fed, expected, v.Events})
		}
		return v.checkProjections(ctx, sound)
	})
	if err != nil {
		return err
	}
	now, err := ledger.ReadCursor(ctx, v.db, v.cursor.Stream)
	if err != nil {
		return err
	}
	if span == Everything && fed != expected && now.PrunedPosition == v.cursor.PrunedPosition {
		v.find("", "feed", "the ledger holds %d applied events where the feed counts %d; verify a range to name them", fed, expected)
	}
	return v.checkStrays(ctx, span)
}

// CheckChain compares a range of the ledger with Horizon, both ways.
func (v *Verifier) CheckChain(ctx context.Context, r *horizon.Reader, span Range) error {
	r.Rules = v.rules
	if read := max(v.cursor.Token, int64(v.cursor.Ledger+1)<<32); span.After >= read && span.After > v.cursor.Start {
		return fault.Usage("there is nothing to verify: the stream has only read up to ledger %d", v.cursor.Ledger)
	}
	if span.After < v.cursor.PrunedToken {
		v.PrunedThrough = v.cursor.PrunedToken
	}
	span = Range{max(span.After, v.cursor.PrunedToken), min(span.Through, v.cursor.Token)}
	reached := span.After
	err := r.Pump(ctx, ledger.After(span.After), span.Through, func(ctx context.Context, chunk horizon.Chunk) error {
		reached = chunk.To.Token
		v.Operations += int64(len(chunk.Items) + chunk.PassedOver)
		v.observer.advance(span.progress(chunk.To, v.Operations))
		return v.compare(ctx, chunk)
	})
	if err == nil {
		err = v.compare(ctx, horizon.Chunk{After: reached, To: ledger.Position{Token: span.Through}})
	}
	if err == nil && v.PrunedThrough != 0 && v.compared == 0 && v.Findings == 0 {
		return fault.Halt("nothing could be compared: the ledger is pruned up to operation %d, in ledger %d",
			v.PrunedThrough, horizon.LedgerOf(v.PrunedThrough))
	}
	return err
}

func (v *Verifier) compare(ctx context.Context, chunk horizon.Chunk) error {
	served := make(map[string]*commit.Item, len(chunk.Items))
	for _, item := range chunk.Items {
		if item.Invalid == nil {
			served[item.OperationID] = item
		}
	}
	v.compared += len(served)
	unwanted := make(map[int64]bool, len(chunk.Unwanted))
	for _, token := range chunk.Unwanted {
		unwanted[token] = true
	}

	for page := (ledger.Page{AfterToken: chunk.After, Through: chunk.To.Token, Limit: 5000}); ; {
		records, err := ledger.Read(ctx, v.db, v.cursor.Stream, page)
		if err != nil {
			return err
		}
		for _, record := range records {
			item := served[record.OperationID]
			delete(served, record.OperationID)
			if item == nil && !unwanted[record.PagingToken] {
				v.find(record.OperationID, "extra", "it is in the ledger, and Horizon does not serve it")
			} else if item != nil && item.Fingerprint != record.Fingerprint {
				v.compareContent(record, item)
			}
		}
		if len(records) == 0 || records[len(records)-1].PagingToken == page.Through {
			break
		}
		page = page.Next(&records[len(records)-1].Event)
	}
	for _, item := range chunk.Items {
		if served[item.OperationID] == item && !item.UnwantedWhenRead(v.cursor) {
			v.find(item.OperationID, "missing", "Horizon serves it, and the ledger lacks it; admit it with `tidemark backfill`")
		}
	}
	return nil
}

func (v *Verifier) compareContent(record ledger.Record, item *commit.Item) {
	differences, err := ledger.Diff(v.cursor.Kind, record.Payload, item.Payload)
	var fields []string
	for _, d := range differences {
		fields = append(fields, d.Path)
	}
	if err != nil || fields != nil {
		v.find(record.OperationID, "differs", "Horizon serves it otherwise: %s", strings.Join(fields, ", "))
	}
}
