package fault

import "sync/atomic"

// Term is an option or an action that an error names as its remedy. A user of the library knows it as a field or a
// method, and a user of the command as a flag or a subcommand.
type Term struct{ library, command string }

// The terms that several errors use.
var (
	Start       = Term{"Start", "--start-cursor"}
	End         = Term{"End", "--end-cursor"}
	AcceptGap   = Term{"AcceptGap", "--accept-gap"}
	Reason      = Term{"Reason", "--reason"}
	Refetch     = Term{"Refetch", "--refetch"}
	DatabaseURL = Term{"the pool's settings", "--database-url"}
	Run         = Term{"Listener.Run", "`tidemark run`"}
	Backfill    = Term{"Listener.Backfill", "`tidemark backfill`"}
	Verify      = Term{"Listener.Verify", "`tidemark verify`"}
	Migrate     = Term{"Listener.Migrate", "`tidemark migrate`"}
	Status      = Term{"Listener.Status", "`tidemark status`"}
	Watch       = Term{"Listener.Watch", "`tidemark watch add`"}
	Reset       = Term{"Listener.ResetStream", "`tidemark stream reset --reason …`"}
)

func (t Term) String() string { return Either(t.library, t.command) }

var commandLine atomic.Bool

// UseCommandLineTerms makes every later error, log line and status of this process name flags and subcommands.
func UseCommandLineTerms() { commandLine.Store(true) }

// Either returns the one of two wordings that suits this process.
func Either(library, command string) string {
	if commandLine.Load() {
		return command
	}
	return library
}
