// Package watch keeps a stream's list of watched accounts, and reads such lists
// from files as people save them.
package watch

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/stellar/go-stellar-sdk/strkey"

	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/quarantine"
)

var (
	errSeed      = errors.New("that is a secret seed, not an address; keep it safe and give the account's G address")
	errNoAddress = errors.New("that is no G, C or M address")
)

// repeatable matches the only text that an error shows. Any other could be a mistyped secret.
var repeatable = regexp.MustCompile(`^[GCM][A-Z0-9]{0,74}$`)

// ParseAddress returns a G, C or M address in upper case.
func ParseAddress(text string) (string, error) {
	address := strings.ToUpper(strings.TrimSpace(text))
	switch version, _, err := strkey.DecodeAny(address); {
	case strings.HasPrefix(address, "S") && len(address) > 40, err != nil && quarantine.HasSeed(text):
		return "", errSeed
	case err == nil && len(address) == map[strkey.VersionByte]int{
		strkey.VersionByteAccountID: 56, strkey.VersionByteContract: 56, strkey.VersionByteMuxedAccount: 69}[version]:
		return address, nil
	case !repeatable.MatchString(address):
		return "", errNoAddress
	}
	return "", fmt.Errorf("%q is no G, C or M address: its length or checksum is wrong", address)
}

// Add watches accounts, all or none, and returns how many were new.
func Add(ctx context.Context, db ledger.Pool, stream string, accounts []string, by ledger.Intent) (int64, error) {
	return change(ctx, db, stream, "watch.add", accounts, by,
		`insert into tidemark.watched_accounts select $1, unnest($2::text[]) on conflict do nothing`)
}

// Remove stops watching accounts, and returns how many were watched.
func Remove(ctx context.Context, db ledger.Pool, stream string, accounts []string, by ledger.Intent) (int64, error) {
	return change(ctx, db, stream, "watch.remove", accounts, by,
		`delete from tidemark.watched_accounts where stream_name = $1 and account = any($2)`)
}

func change(ctx context.Context, db ledger.Pool, stream, action string, accounts []string, by ledger.Intent, statement string) (changed int64, err error) {
	const perStatement, audited = 50_000, 20
	sorted := slices.Clone(accounts) // an index fills fastest in order
	slices.Sort(sorted)
	err = db.Transact(ctx, func(tx ledger.Tx) error {
		for part := range slices.Chunk(sorted, perStatement) {
			n, err := tx.Exec(ctx, statement, stream, part)
			if changed += n; err != nil {
				return err
			}
		}
		return ledger.Audit(ctx, tx.DB, stream, action, by, struct {
			Changed int64    `json:"changed"`
			First   []string `json:"first"`
		}{changed, sorted[:min(len(sorted), audited)]})
	})
	return changed, err
}

// Unwatched returns those of some addresses that a stream's list does not cover.
// A G address on the list covers its M addresses.
func Unwatched(ctx context.Context, db ledger.DB, stream string, addresses []string) ([]string, error) {
	const query = `
		select address from unnest($2::text[], $3::text[]) a (address, base)
		where not exists (select from tidemark.watched_accounts where stream_name = $1 and account in (address, base))`
	bases := slices.Clone(addresses)
	for i, address := range addresses {
		if muxed, err := strkey.DecodeMuxedAccount(address); err == nil {
			bases[i], _ = muxed.AccountID() // it has just been decoded
		}
	}
	return pgx.CollectRows(db.Query(ctx, query, stream, addresses, bases), pgx.RowTo[string])
}

// List returns up to limit watched accounts after one, in order.
func List(ctx context.Context, db ledger.DB, stream, after string, limit int) ([]string, error) {
	const query = `select account from tidemark.watched_accounts where stream_name = $1 and account > $2 order by account limit $3`
	return pgx.CollectRows(db.Query(ctx, query, stream, after, limit), pgx.RowTo[string])
}
