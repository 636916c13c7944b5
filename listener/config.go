package listener

import (
	"cmp"
	"os"
	"reflect"
	"time"

	"github.com/rs/zerolog"
	"github.com/stellar/go-stellar-sdk/network"

	"github.com/tidemark/tidemark/internal/streams"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/projection"
	"github.com/tidemark/tidemark/quarantine"
)

// The networks that have a name and a public Horizon.
const (
	Testnet = "testnet"
	Public  = "public"
)

var networks = map[string]struct{ passphrase, horizon string }{
	Testnet: {network.TestNetworkPassphrase, "https://horizon-testnet.stellar.org"},
	Public:  {network.PublicNetworkPassphrase, "https://horizon.stellar.org"},
}

func passphraseOf(name string) string { return cmp.Or(networks[name].passphrase, name) }

// PushedStream is the name of the stream that holds pushed events.
const PushedStream = streams.Pushed

// Config configures a [Listener]. Zero fields take their defaults.
type Config struct {
	// Schema holds Tidemark's tables. The default is "tidemark".
	Schema string

	// Network is [Testnet], [Public] or a passphrase. If it is empty, each
	// stream is bound to the network that its first Horizon serves.
	Network string

	Streams    []Stream
	Push       Push
	Quarantine quarantine.Limits

	// StallAfter is how long a stream may see no new ledger before it is unready
	// and tries another endpoint. The default is 30 s.
	StallAfter time.Duration

	// OnEvent is called after the commit, in order, for each event that this
	// process newly applied. It is at most once: a crash after the commit loses
	// the call. The stream waits for it, and streams call it concurrently.
	OnEvent func(stream string, event *projection.Event)

	// Actor names this process in the audit log. The default is "tidemark".
	Actor string

	// Logger by default writes warnings and errors to standard error. For
	// silence, give zerolog.Nop().
	Logger zerolog.Logger
}

// Stream is one reading of the chain, with its own cursor and ledger.
type Stream struct {
	Name string

	// Horizon lists the endpoints in order of preference. The default is the
	// named network's public Horizon.
	Horizon []Endpoint
	// Network overrides [Config.Network].
	Network string
	// Start is used at the stream's first start only. The default is [Now].
	Start Position
	// Account makes the stream follow that account's own feed, not the network's.
	Account string
	// Poll asks for new ledgers, for proxies that buffer an event stream.
	Poll bool
	// Concurrency is how many ranges are fetched at once. The default is 16.
	Concurrency int

	Filter    Filter
	Contracts []quarantine.Contract

	// KnownVersions are the schema versions that may be applied. The default is 1.
	KnownVersions []int64
	// Projections default to transfers and contract_calls, if nil.
	Projections []projection.Projection
	Webhooks    []Webhook
	// Retention prunes events that were applied longer ago. Zero keeps them.
	Retention time.Duration
}

// Endpoint is one Horizon. A key may stand in the URL's path or query, or in a header. It is sent with every request
// and shown nowhere.
type Endpoint struct {
	// URL begins with http:// or https://. Redirects are not followed.
	URL string
	// Headers are sent with every request.
	Headers map[string]string
	// MaxRate caps the requests a second to this host. Zero leaves that to the host's own rate limit.
	MaxRate float64
}

// Filter keeps an operation that passes each test that is set. Within a list, one match is enough. An operation that
// cannot be read is always kept, and quarantined.
type Filter struct {
	// Types are Horizon's names of operation types, such as payment.
	Types []string `yaml:"types"`
	// Assets are "native" or CODE:ISSUER. One must be moved, paid with, offered, trusted, pooled or made claimable.
	Assets []string `yaml:"assets"`
	// Contracts are C addresses. One must be called, or send or receive an asset.
	Contracts []string `yaml:"contracts"`
	// WatchedAccounts asks for a party that is on the stream's watch list. See [Listener.Watch].
	WatchedAccounts bool `yaml:"watched_accounts"`
}

// Webhook is sent each applied event at least once, in order, signed as Standard Webhooks describes.
type Webhook struct {
	// Name identifies the webhook's position in the feed, so a renamed one starts again.
	Name string
	// URL is posted to.
	URL string
	// Secret is whsec_ and at least 24 bytes in base64.
	Secret string
	// Retired forgets the webhook's position, so that pruning no longer waits for it.
	Retired bool
}

// Push configures the stream of pushed events.
type Push struct {
	// Enabled makes [Listener.Run] look after the stream, and lets [Listener.Push] take events.
	Enabled bool
	// Redact adds to the names that [quarantine.NewRedactor] knows.
	Redact []string

	// These are as in [Stream]. There is no projection by default, and each must
	// take events in any order.
	KnownVersions []int64
	Projections   []projection.Projection
	Webhooks      []Webhook
	Retention     time.Duration
}

func (c Config) withDefaults() Config {
	c.Schema = cmp.Or(c.Schema, ledger.DefaultSchema)
	c.Actor = cmp.Or(c.Actor, "tidemark")
	if reflect.ValueOf(c.Logger).IsZero() {
		c.Logger = zerolog.New(os.Stderr).Level(zerolog.WarnLevel).With().Timestamp().Logger()
	}
	c.StallAfter = cmp.Or(c.StallAfter, 30*time.Second)
	c.Quarantine.Capacity = cmp.Or(c.Quarantine.Capacity, 10_000)
	c.Quarantine.MaxAttempts = cmp.Or(c.Quarantine.MaxAttempts, 5)
	c.Quarantine.Retention = cmp.Or(c.Quarantine.Retention, 30*24*time.Hour)
	return c
}

func (s Stream) withDefaults(c Config) Stream {
	s.Network = cmp.Or(s.Network, c.Network)
	if public := networks[s.Network].horizon; len(s.Horizon) == 0 && public != "" && s.Name != PushedStream {
		s.Horizon = []Endpoint{{URL: public}}
	}
	s.Network = passphraseOf(s.Network)
	s.Start = cmp.Or(s.Start, Now)
	s.Concurrency = cmp.Or(s.Concurrency, 16)
	if s.KnownVersions == nil {
		s.KnownVersions = []int64{1}
	}
	if s.Projections == nil {
		s.Projections = []projection.Projection{projection.Transfers(), projection.ContractCalls()}
	}
	return s
}

func (p Push) stream() Stream {
	return Stream{Name: PushedStream, KnownVersions: p.KnownVersions, Webhooks: p.Webhooks, Retention: p.Retention,
		Projections: append([]projection.Projection{}, p.Projections...)}
}
