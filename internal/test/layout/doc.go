// Package layout has the tests that hold the repository to the layout in docs/architecture.md: which package may import
// which, and which may write SQL on each table.
package layout
