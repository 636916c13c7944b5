package listener

import (
	"context"

	"github.com/tidemark/tidemark/internal/postgres"
	"github.com/tidemark/tidemark/internal/store/watch"
	"github.com/tidemark/tidemark/ledger"
)

// Watch adds G, C and M addresses to a stream's watch list, all or none, and returns how many were new. The list takes
// effect where [Filter.WatchedAccounts] is set. For operations that the stream has already passed, use
// [Listener.Backfill]. The intent's reason is optional.
func (l *Listener) Watch(ctx context.Context, stream string, addresses []string, by ledger.Intent) (int64, error) {
	return l.changeWatchList(ctx, stream, addresses, by, watch.Add)
}

// Unwatch takes addresses off a stream's watch list, and returns how many were on it.
func (l *Listener) Unwatch(ctx context.Context, stream string, addresses []string, by ledger.Intent) (int64, error) {
	return l.changeWatchList(ctx, stream, addresses, by, watch.Remove)
}

func (l *Listener) changeWatchList(ctx context.Context, stream string, addresses []string, by ledger.Intent,
	change func(context.Context, postgres.Pool, string, []string, ledger.Intent) (int64, error),
) (int64, error) {
	s, err := l.streams.Configured(stream)
	if err != nil {
		return 0, exported(err)
	}
	if by, err = l.intent(by, true); err != nil {
		return 0, err
	}
	accounts, err := watch.ParseAddresses(addresses)
	if err != nil {
		return 0, exported(err)
	}
	return change(ctx, l.streams.DB, s.Name, accounts, by)
}

// Watched returns up to limit of a stream's watched accounts, sorted. For the first page after is empty, and for each
// later one it is the last account of the page before. A limit of 0 returns none.
func (l *Listener) Watched(ctx context.Context, stream, after string, limit int) ([]string, error) {
	s, err := l.streams.Any(stream)
	if err != nil {
		return nil, exported(err)
	}
	return watch.List(ctx, l.db, s.Name, after, limit)
}
