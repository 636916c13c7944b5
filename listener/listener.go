package listener

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/horizon"
	"github.com/tidemark/tidemark/internal/metrics"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/quarantine"
)

// patience is how long a call that a person waits for retries a fault.
const patience = 20 * time.Second

// Listener runs streams and answers for them. It is safe for concurrent use.
type Listener struct {
	config  Config
	db      ledger.Pool
	log     zerolog.Logger
	process *commit.Process
	client  *horizon.Client
	metrics *metrics.Metrics
	streams []*stream // the pushed stream is the last
	pushes  pushes

	reassess chan struct{} // asks a run to look at once at what it could lead

	leaseProblem atomic.Pointer[error] // set while the heartbeat cannot be stored
	migrated     atomic.Bool
	heartbeat    atomic.Int64 // when Run last went round, in Unix nanoseconds
}

// stream is a configured stream with what this process knows of it.
type stream struct {
	Stream
	listener *Listener
	rules    *commit.Rules
	hosts    []*horizon.Host
	monitor  *monitor
	log      zerolog.Logger
}

// New checks a configuration, and fails with a [*UsageError] that names the
// field. It touches neither the database nor Horizon.
func New(pool *pgxpool.Pool, config Config) (*Listener, error) {
	config = config.withDefaults()
	if err := config.validate(); err != nil {
		return nil, fault.Usage("%w", err)
	}
	var connections int
	if pool != nil {
		connections = int(pool.Stat().MaxConns())
	}
	l := &Listener{
		config: config, db: ledger.OnPool(pool, config.Schema), log: config.Logger, process: commit.NewProcess(connections),
		metrics: metrics.New(), reassess: make(chan struct{}, 1),
	}
	l.client = horizon.NewClient(l.metrics.Request)
	for i, s := range config.Streams {
		if err := l.addStream(s, ledger.HorizonStream); err != nil {
			return nil, fault.Usage("streams[%d].%w", i, err)
		}
	}
	if err := l.addStream(config.Push.stream(), ledger.PushedStream); err != nil {
		return nil, fault.Usage("push.%w", err)
	}
	l.pushes.prepare(l.streams[len(l.streams)-1], config.Push)
	return l, nil
}

func (l *Listener) addStream(config Stream, kind ledger.StreamKind) error {
	config = config.withDefaults(l.config)
	if err := config.validate(); err != nil {
		return err
	}
	s := &stream{Stream: config, listener: l, log: l.log.With().Str("stream", config.Name).Logger()}
	s.monitor = &monitor{log: s.log, stallAfter: l.config.StallAfter, follows: kind == ledger.HorizonStream}
	s.rules = &commit.Rules{
		Stream: s.Name, Kind: kind, Account: s.Account, Filter: s.Filter.Sorted(), Limits: l.config.Quarantine,
		Classifier: quarantine.Classifier{KnownVersions: slices.Compact(slices.Sorted(slices.Values(s.KnownVersions))), Contracts: s.Contracts},
	}
	for _, p := range s.Projections {
		if p.Retired {
			s.rules.Retired = append(s.rules.Retired, p.Name)
		} else {
			s.rules.Projections = append(s.rules.Projections, p)
		}
	}
	for i, endpoint := range s.Horizon {
		host, err := l.client.Host(endpoint)
		if err != nil {
			return fmt.Errorf("horizon[%d]: %w", i, err)
		}
		s.hosts = append(s.hosts, host)
	}
	l.streams = append(l.streams, s)
	return nil
}

// Close drops the idle connections to Horizon. The pool is the caller's to close.
func (l *Listener) Close() { l.client.Close() }

// stream finds a configured stream. The empty name stands for the only Horizon stream.
func (l *Listener) stream(name string) (*stream, error) {
	var names []string
	for _, s := range l.streams {
		if s.Name == name || name == "" && len(l.streams) <= 2 {
			return s, nil
		}
		names = append(names, s.Name)
	}
	if name == "" {
		return nil, fault.Usage("name one of the streams %v with --stream", names)
	}
	return nil, fault.Usage("stream %.70q is not among the configured %v; give the daemon's --config or --stream", name, names)
}

// storedStream is [Listener.stream] for work that needs no definition, so any name will do.
func (l *Listener) storedStream(name string) (*stream, error) {
	s, err := l.stream(name)
	if err != nil && name != "" {
		return &stream{Stream: Stream{Name: name}, listener: l, rules: &commit.Rules{Stream: name}, log: l.log}, nil
	}
	return s, err
}

// writer returns a writer for work that a person waits for.
func (s *stream) writer() *commit.Writer {
	return &commit.Writer{
		DB: s.listener.db, Rules: s.rules, Process: s.listener.process, Patience: patience, OnCommit: s.committed,
		OnFault: func(err error) { s.log.Warn().Err(err).Msg("the commit failed and will be retried") },
		OnPanic: func(name string, stack []byte) {
			s.log.Error().Str("projection", name).Bytes("stack", stack).Msg("a projection panicked")
		},
	}
}

// reader returns a reader for work that a person waits for.
func (s *stream) reader(cursor ledger.Cursor) (*horizon.Reader, error) {
	if len(s.hosts) == 0 {
		return nil, fault.Usage("stream %q has no Horizon: give --horizon-url or --network testnet|public, or set horizon in the configuration", s.Name)
	}
	if err := s.checkNetwork(cursor); err != nil {
		return nil, err
	}
	r := &horizon.Reader{
		Hosts: s.hosts, Network: s.Network, Rules: s.rules, DB: s.listener.db.DB, Concurrency: s.Concurrency, Poll: s.Poll,
		StallAfter: s.listener.config.StallAfter, Observer: &monitor{log: s.log}, Patience: 3 * patience,
	}
	if cursor.Network != "" {
		r.Network = cursor.Network
	}
	return r, nil
}

// committed counts and logs a commit, and tells the subscriber.
func (s *stream) committed(report commit.Report) {
	s.listener.metrics.Commit(s.Name, report)
	const loggedPerCommit = 5
	logged := 0
	for _, item := range report.Items {
		switch result := item.Result; {
		case result.Outcome == ledger.Applied && s.listener.config.OnEvent != nil:
			s.notify(item)
		case logged == loggedPerCommit:
		case result.Entry != nil && result.Entry.Reason != quarantine.Held:
			logged++
			s.log.Warn().Str("operation", item.OperationID).Str("reason", string(result.Entry.Reason)).
				Str("detail", result.Entry.Detail).Int64("entry", result.Entry.ID).Msg("quarantined")
		case result.Refusal != nil && s.Name != PushedStream: // a sender hears of its own, and could flood the log
			logged++
			s.log.Warn().Str("operation", item.OperationID).Str("code", string(result.Refusal.Code())).Err(result.Refusal).Msg("rejected")
		}
	}
}

func (s *stream) notify(item *commit.Item) {
	defer func() {
		if value := recover(); value != nil {
			s.log.Error().Str("operation", item.OperationID).Str("panic", fmt.Sprint(value)).Msg("OnEvent panicked")
		}
	}()
	s.listener.config.OnEvent(s.Name, &item.Event)
}
