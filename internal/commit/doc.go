// Package commit is the one path by which events enter the database, and holds all the rules of a replay.
//
// Each change is made by a [Writer], in a transaction that holds the lock on the stream's cursor and is retried after a
// fault (writer.go). Nothing in a transaction waits for any network but that to Postgres.
//
// # A commit
//
// Live operations, catch-up, pushes and backfills reach [Writer.Commit] as classified items. In one transaction:
//
//	deliver.go      checks that the delivery follows the cursor, takes the steps below, and advances the cursor
//	deduplicate.go  sets aside duplicates and rejections
//	apply.go        stores each new event, as applied or as quarantined
//	holds.go        says which events must wait behind a quarantined one
//	project.go      gives the applied events to each projection, whose code invoke.go calls
//
// # A replay
//
// Quarantined events reach [Resolver.Replay] by their entries in the quarantine's work list.
//
//	resolver.go   takes the steps below for each stream
//	selection.go  finds the chosen entries, and divides them into batches
//	replay.go     reads a batch's events from the event ledger, and classifies and filters them again
//	apply.go      applies or quarantines them, as in a commit
//	release.go    replays the events that were held behind them
//
// # Definitions and rebuilds
//
// A [Definition] is the part of a stream's configuration that all its writers must share. takeover.go checks a new one,
// define.go stores it, and process.go keeps an old replica from undoing that. rebuild.go fills a projection from the
// event ledger.
package commit
