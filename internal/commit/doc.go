// Package commit is the one path by which events enter the database, and holds all the rules of a replay.
//
// Live operations, catch-up, pushes and backfills reach [Writer.Commit] as classified items. Quarantined events reach
// [Resolver.Replay] by their entries. From there on they take the same steps, in one transaction:
//
//	lock the cursor → deduplicate → apply or quarantine → advance the cursor
//
// Nothing in a transaction waits for any network but that to Postgres.
package commit
