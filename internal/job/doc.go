// Package job holds the operator's tools that work on a stream's history: backfill, verify, prune, reset and retire.
// Each is safe to interrupt and, but for the last two, to run beside a live daemon. A rebuild is in package commit,
// since a replay or a new projection may need one.
package job
