package listener

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/watch"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/migrations"
)

// Check is the result of trying one thing that a configuration depends on.
type Check struct {
	Subject string `json:"subject"`
	Detail  string `json:"detail"`
	Err     error  `json:"-"`
	OK      bool   `json:"ok"`
}

// Check tries the database, each SQL projection and each endpoint, and whether
// the configuration could take over each stream as it is stored. It changes
// nothing, and makes no running daemon wait.
func (l *Listener) Check(ctx context.Context) (checks []Check) {
	note := func(subject, detail string, err error) {
		if err != nil {
			detail = describe(err)
		}
		checks = append(checks, Check{subject, detail, err, err == nil})
	}
	var postgres string
	var version int
	var stored map[string]commit.Stored
	err := l.db.QueryRow(ctx, `show server_version`).Scan(&postgres)
	if err == nil {
		version, err = l.schemaVersion(ctx)
	}
	if err == nil && version > 0 {
		stored, err = commit.ReadStored(ctx, l.db.DB)
	}
	note("database", "Postgres "+postgres, err)
	if err == nil {
		detail := "the SQL is sound"
		if version > 0 && version < migrations.Latest() {
			detail += fmt.Sprintf("; the next run migrates the schema from version %d to %d", version, migrations.Latest())
		}
		note("schema and projections", detail, l.checkProjections(ctx, l.streams, version))
	}

	for _, s := range l.streams {
		_, isStored := stored[s.Name]
		takesPushes := l.config.Push.Enabled || len(l.config.Push.Projections) > 0
		if len(stored) > 0 && (s.Name != PushedStream || isStored && takesPushes) {
			// The daemon that leads a stream now may be the one that this configuration replaces.
			nobodyLeads := func(string) (bool, error) { return false, nil }
			note("stream "+s.Name, "it fits what is stored", s.checkStart(ctx, stored, nobodyLeads))
		}
		if s.Name != PushedStream {
			s.checkEndpoints(ctx, stored[s.Name].Cursor, note)
		}
	}
	return checks
}

func (s *stream) checkEndpoints(ctx context.Context, cursor ledger.Cursor, note func(subject, detail string, err error)) {
	r, err := s.reader(cursor)
	if err != nil {
		note("stream "+s.Name+", endpoints", "", err)
		return
	}
	for _, host := range r.Hosts {
		root, err := host.Root(ctx, r.Network)
		detail := fmt.Sprintf("ledgers %d to %d of %.100q", root.Oldest, root.Latest, root.Network)
		note(fmt.Sprintf("stream %s, %s", s.Name, host.Name), detail, err)
		if err == nil {
			r.Network = root.Network
		}
	}
}

// checkProjections tries some streams' SQL against a schema of some version.
//
// Before the first run, it creates the tables in a transaction that it rolls
// back. It never migrates tables that exist, since that would lock them.
func (l *Listener) checkProjections(ctx context.Context, streams []*stream, version int) error {
	tx, err := l.db.Pgx.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback(ctx)
	if version == 0 {
		if _, err := migrations.ApplyIn(ctx, tx, l.config.Schema); err != nil {
			return err
		}
	}
	for _, s := range streams {
		err := s.rules.CheckProjections(ctx, tx, l.config.Schema)
		if fault.IsUsage(err) && version > 0 && version < migrations.Latest() {
			return fmt.Errorf("%w; if it needs new columns of Tidemark's own tables, run `tidemark migrate` first", err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkStart returns the error, if any, with which the stream would refuse to
// start if this process led it.
func (s *stream) checkStart(ctx context.Context, all map[string]commit.Stored, isLed func(stream string) (bool, error)) error {
	stored, isStored := all[s.Name]
	if isStored {
		if err := s.checkTakeover(ctx, stored); err != nil {
			return err
		}
	}
	if s.Name == PushedStream || stored.Network != "" || stored.AfterReset {
		return nil
	}
	return s.refuseRename(ctx, all, s.Network, isLed)
}

func (s *stream) checkTakeover(ctx context.Context, stored commit.Stored) error {
	if err := s.checkNetwork(stored.Cursor); err != nil {
		return err
	}
	return s.rules.CheckTakeover(ctx, s.listener.db.DB, stored)
}

func (s *stream) checkNetwork(cursor ledger.Cursor) error {
	if cursor.Network != "" && s.Network != "" && cursor.Network != s.Network {
		return fault.Halt("stream %q is bound to the network %q, and is configured for another network, %q",
			s.Name, cursor.Network, s.Network)
	}
	return nil
}

// refuseRename keeps a new stream from starting if it may be a stored one under
// another name. After the old one has stopped, it would skip the downtime.
// Beside it, as in a rolling change, it would apply the same operations again.
func (s *stream) refuseRename(ctx context.Context, all map[string]commit.Stored, network string, isLed func(string) (bool, error)) error {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		other := all[name]
		if _, err := s.listener.stream(name); err == nil || other.Kind != ledger.HorizonStream || other.Retired {
			continue
		}
		twin, err := s.isTwin(ctx, other, network)
		led := false
		if err == nil && !twin {
			led, err = isLed(name)
		}
		if err != nil {
			return err
		}
		if !led {
			return fault.Halt("stream %q is new, while the stored stream %q is not in the configuration; "+
				"if it was renamed, restore its name; if it has ended, run `tidemark stream retire --stream %[2]s --reason …`; "+
				"if another deployment runs it, list it too and run with `--stream %[1]s`", s.Name, name)
		}
	}
	return nil
}

// isTwin reports whether the stream would do just what a stored one does.
func (s *stream) isTwin(ctx context.Context, other commit.Stored, network string) (bool, error) {
	if other.Definition == nil || other.Definition.Digest() != s.rules.Definition().Digest() ||
		network != "" && network != other.Network {
		return false, nil
	}
	ownList, err := watch.List(ctx, s.listener.db.DB, s.Name, "", 1)
	return !s.Filter.WatchedAccounts || len(ownList) == 0, err
}
