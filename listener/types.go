package listener

import (
	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/feed"
	"github.com/tidemark/tidemark/internal/filter"
	"github.com/tidemark/tidemark/internal/horizon"
	"github.com/tidemark/tidemark/internal/maintain"
	"github.com/tidemark/tidemark/internal/push"
)

// Parts of a configuration.
type (
	// Endpoint is one Horizon: a URL, and optionally Headers and a MaxRate in
	// requests a second. A key in the URL or a header is never shown.
	Endpoint = horizon.Endpoint
	// Filter keeps the operations that match each of Types, Assets, Contracts
	// and WatchedAccounts that is set, and all that cannot be read.
	Filter = filter.Filter
	// Webhook is a receiver of the feed: a Name, a URL and a Secret.
	Webhook = feed.Webhook
	// Position is a place on the chain: [Oldest], [Now], [AtLedger] or [ParsePosition].
	Position = horizon.Position
)

// The positions at the two ends of Horizon's history.
var (
	Oldest = horizon.Oldest
	Now    = horizon.Now
)

// AtLedger is a ledger's position. It includes the ledger, as a start and as an end.
func AtLedger(sequence uint32) Position { return horizon.AtLedger(sequence) }

// ParsePosition reads a paging token, ledger:N, oldest or now.
func ParsePosition(text string) (Position, error) { return horizon.ParsePosition(text) }

// Results.
type (
	// Tally counts deliveries by outcome.
	Tally = commit.Tally
	// Resolving is what a replay or a discard did with one entry.
	Resolving = commit.Resolving
	// Resolution is the Status of a [Resolving].
	Resolution = commit.Resolution
	// Rebuilt counts the events of a rebuild.
	Rebuilt = commit.Rebuilt
	// Backfilled counts the outcomes of a backfill.
	Backfilled = maintain.Backfilled
	// Verified counts what a verification checked and found.
	Verified = maintain.Verified
	// Pruned counts the events that were pruned.
	Pruned = maintain.Pruned
	// Observer hears of a long job's [Progress] and of each [Finding].
	Observer = maintain.Observer
	// Progress is how far a job has got.
	Progress = maintain.Progress
	// Finding names an operation and says what is the matter with it.
	Finding = maintain.Finding
	// Narrowing is a change that made a stream keep less, from some Ledger on.
	Narrowing = commit.Narrowing
	// FeedEvent is an applied event with its place in the feed.
	FeedEvent = feed.Event
	// FeedReader is a webhook, or another reader that pruning waits for.
	FeedReader = feed.Reader
)

// The resolutions of a quarantine entry. The last three change nothing.
const (
	Applied         = commit.Applied
	Requarantined   = commit.Requarantined
	Discarded       = commit.Discarded
	FilteredOut     = commit.FilteredOut
	StillHeld       = commit.StillHeld
	Exhausted       = commit.Exhausted
	AlreadyResolved = commit.Resolved
)

// Errors.
type (
	// UsageError reports a bad configuration or argument.
	UsageError = fault.UsageError
	// HaltError reports a gap, a reset, another network or another definition.
	// It needs an operator, and its message names the remedy.
	HaltError = fault.HaltError
	// PositionError refuses a feed position that would skip or repeat events.
	PositionError = feed.PositionError
)

// ErrOverloaded says that a push was not taken, and may be tried again shortly.
var ErrOverloaded = push.ErrOverloaded
