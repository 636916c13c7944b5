// Package canonical parses JSON into the one form in which Tidemark stores and fingerprints it, and compares values.
// The package comment of ledger defines that form. It is a storage format, and never changes.
package canonical
