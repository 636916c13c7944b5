// Package ledger records which events a stream has taken, exactly once.
//
// An [Event] is known by its stream and operation id. Its payload is stored in
// canonical form and its fingerprint is the SHA-256 of those bytes, so a second
// delivery is either a duplicate or a conflict, however it was spelled.
//
// Every writer opens a [Batch], which locks the stream's cursor row until the
// transaction ends. The batch judges events, stores the new ones, and moves
// the cursor. Whatever else the transaction writes commits or vanishes with it.
//
// Most programs let package listener do all this. A program that has its own
// source of events calls [Claim] inside its own transaction.
//
// # The canonical form
//
// The form is a storage format and never changes:
//
//   - no white space; object members sorted by the bytes of their names;
//   - strings with the shortest JSON escapes, after [Escape];
//   - numbers as exact decimal text without a plus sign or needless zeros, and
//     with an exponent only where plain text would need over 80 zeros of padding.
//
// Duplicate names, text that is not UTF-8, nesting past [MaxDepth] and exponents
// past 9999 have no canonical form.
package ledger
