package horizon

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"

	"github.com/stellar/go-stellar-sdk/amount"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/tidemark/tidemark/internal/canonical"
	"github.com/tidemark/tidemark/internal/chain"
	"github.com/tidemark/tidemark/internal/operation"
	"github.com/tidemark/tidemark/internal/source"
)

// transaction is what an operation needs of its transaction.
type transaction struct {
	Token     int64  `json:"paging_token,string"`
	Hash      string `json:"hash"`
	MemoType  string `json:"memo_type"`
	MemoText  string `json:"memo"`
	MemoBytes string `json:"memo_bytes"`
	Result    string `json:"result_xdr"`
}

// Memo implements [operation.Transaction].
func (t *transaction) Memo() (kind, memo string, err error) {
	switch {
	case t.MemoType == "none":
		return "", "", nil
	case t.MemoType == "hash" || t.MemoType == "return":
		raw, err := base64.StdEncoding.DecodeString(t.MemoText)
		return t.MemoType, hex.EncodeToString(raw), err
	case t.MemoType == "text" && t.MemoBytes != "": // memo has lost NULs and bad bytes
		raw, err := base64.StdEncoding.DecodeString(t.MemoBytes)
		return t.MemoType, canonical.Escape(raw), err
	}
	return canonical.Escape([]byte(t.MemoType)), canonical.Escape([]byte(t.MemoText)), nil
}

// MergeAmount implements [operation.Transaction].
func (t *transaction) MergeAmount(index int) (string, bool) {
	var result xdr.TransactionResult
	if xdr.SafeUnmarshalBase64(t.Result, &result) != nil {
		return "", false
	}
	operations, _ := result.OperationResults() // the inner ones, for a fee bump
	if index < 0 || index >= len(operations) || operations[index].Tr == nil {
		return "", false
	}
	merge := operations[index].Tr.AccountMergeResult
	if merge == nil || merge.SourceAccountBalance == nil {
		return "", false
	}
	return amount.String(*merge.SourceAccountBalance), true
}

// transactions finds the transactions of one span's operations.
type transactions struct {
	host    Source
	rank    func() int64
	ledgers []ledgerInfo // empty where operations are too scattered for pages to help
	known   map[int64]*transaction
}

// of returns a record's transaction, or nil if it has not been fetched.
func (ts *transactions) of(r *record) *transaction {
	hash := operation.TransactionHash(r.payload)
	for _, t := range [...]*transaction{r.joined, ts.known[r.transactionToken()]} {
		if t != nil && hash.Is(t.Hash) {
			return t
		}
	}
	return nil
}

// fetchTransactions gets the transactions of some records, which were kept from a page of outOf. It fetches pages of
// transactions, which cost fewer requests, unless the host is cheap to ask and few are needed. Then single look-ups
// cost fewer bytes.
func (ts *transactions) fetchTransactions(ctx context.Context, records []*record, outOf int) error {
	missing, last := 0, int64(0)
	for _, r := range records {
		if ts.of(r) == nil && r.transactionToken() != last {
			missing, last = missing+1, r.transactionToken()
		}
	}
	byPage := len(ts.ledgers) > 0 && missing > 1 && (!ts.host.Cheap() || missing*16 > outOf || len(records) == outOf)

	for _, r := range records {
		if byPage && ts.of(r) == nil {
			err := source.RetryRequest(ctx, func() error { return ts.fetchPage(ctx, r.transactionToken(), missing) })
			if err != nil {
				return err
			}
		}
		if ts.of(r) == nil {
			if err := source.RetryRequest(ctx, func() error { return ts.fetchByHash(ctx, r) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// fetchPage fetches the transactions from the token first on.
func (ts *transactions) fetchPage(ctx context.Context, first int64, atLeast int) error {
	left := 0 // in the span: transactions are large, so none past it is asked for
	for _, l := range ts.ledgers {
		if l.Sequence >= chain.LedgerOf(first) {
			left += l.Transactions
		}
	}
	for token := range ts.known {
		if chain.LedgerOf(token) == chain.LedgerOf(first) && token < first {
			left--
		}
	}
	if left < 1 {
		left = pageLimit
	}
	query := pageQuery(first-1, min(max(left, atLeast), pageLimit))
	request := source.Request{Path: "/transactions", Query: query, Rank: ts.rank}
	page, err := fetchPage[transaction](ctx, ts.host, request)
	if err != nil {
		return err
	}
	if len(page) == 0 {
		return fmt.Errorf("%w: it has no transactions in ledger %d", source.ErrLagging, chain.LedgerOf(first))
	}
	for i := range page {
		ts.known[page[i].Token] = &page[i]
	}
	return nil
}

func (ts *transactions) fetchByHash(ctx context.Context, r *record) error {
	hash := operation.TransactionHash(r.payload).Text()
	request := source.Request{Path: "/transactions/" + url.PathEscape(hash), Rank: ts.rank}
	t, err := fetchOne[transaction](ctx, ts.host, request)
	switch {
	case source.StatusOf(err) == http.StatusNotFound:
		return fmt.Errorf("%w: it lacks the transaction of operation %d", source.ErrLagging, r.token)
	case err == nil && t.MemoType == "":
		return fmt.Errorf("GET /transactions: %w", errShape)
	case err == nil:
		t.Hash = hash // a fee bump also answers to its inner hash
		ts.known[r.transactionToken()] = &t
		r.joined = &t
	}
	return err
}
