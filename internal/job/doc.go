// Package job holds the operator's tools that work on a stream's history: backfill, verify, prune, reset and retire.
// Each is safe to interrupt. All but reset and retire may run beside a live daemon. A rebuild is in package commit,
// since a replay or a new projection may need one.
package job
