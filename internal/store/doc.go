// Package store holds the SQL of the event ledger: the tables horizon_cursors, horizon_events, pruned_events,
// event_rejections and stream_gaps. The packages below it hold the SQL of the other tables.
//
// It stores what it is told to, and decides nothing. Every change needs a [LockedStream], so the writers of one stream
// take turns. It lies below package ledger, which calls it, and so has row types of its own.
package store
