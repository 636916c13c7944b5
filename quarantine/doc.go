// Package quarantine decides which events a deployment can read, and keeps the
// list of those it cannot.
//
// [ReadVersion] and [Classifier] judge an event's versions, the same way for
// streamed, pushed and replayed events. [Redactor] takes secrets out of pushed
// events before anything else sees them.
//
// The store is a work list: an [Entry] points to an event that stays whole in
// the ledger until it is replayed or discarded. Every function that changes
// the store takes a [ledger.Batch], so all changes are made under the stream's lock.
package quarantine
