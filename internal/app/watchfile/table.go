package watchfile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tidemark/tidemark/internal/redact"
	"github.com/tidemark/tidemark/internal/store/watch"
)

var (
	// addressLike matches a cell that begins with an address, sound or mistyped. A hash in hex does too.
	addressLike = regexp.MustCompile(`(?i)^[GCM][A-Z0-9]{49,74}\b`)
	hexHash     = regexp.MustCompile(`(?i)^[0-9a-f]+$`)
	// remnant matches text with part of an address in it, which is no title or remark.
	remnant = regexp.MustCompile(`[A-Za-z0-9]{30}|\b[GCM][A-D][A-Z2-7]{2,}(…|\.\.\.)|\b[GCM][A-D][A-Z2-7]{18}`)
	// heading matches the usual names of a column of addresses.
	heading = regexp.MustCompile(`(?i)^[\w ]{0,20}(address|account|wallet|key)([ _]?id)?$`)
	// formulaError matches what a spreadsheet leaves of a failed look-up, which is no comment.
	formulaError = regexp.MustCompile(`^#(N/A|[A-Z/0]+[!?])$`)
)

// table collects the addresses in one column, row by row.
type table struct {
	wanted string // the column's heading or number, if the user chose one
	column int    // -1 until it is known
	line   int    // the one being read, or at fault

	above    []row           // the rows before the first address
	headings map[string]bool // their texts in the column, which may come again on a later page
	accounts []string
}

type row struct {
	line  int
	cells []string
}

func newTable(column string) *table {
	t := &table{wanted: bare(column), column: -1, headings: map[string]bool{}}
	if number, err := strconv.Atoi(column); err == nil && number > 0 {
		t.column = number - 1
	}
	return t
}

// bare trims spaces, quotes and any other marks around a cell's text.
func bare(cell string) string {
	return strings.TrimFunc(cell, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func looksLikeAddress(cell string) bool {
	return len(cell) >= 50 && addressLike.MatchString(cell) && !hexHash.MatchString(cell)
}

func (t *table) cellOf(cells []string) string {
	if t.column < 0 || t.column >= len(cells) {
		return ""
	}
	return cells[t.column]
}

func (t *table) readRow(cells []string) error {
	for _, cell := range cells {
		if redact.HasSeed(cell) {
			return watch.ErrSeed
		}
		if _, later, found := strings.Cut(cell, "\n"); found && anyAddress.MatchString(later) {
			return errors.New("a quote is opened and not closed before a later line's address")
		}
	}
	first := strings.TrimSpace(cells[0])
	isComment := strings.HasPrefix(first, "#") && !formulaError.MatchString(first) &&
		!slices.ContainsFunc(cells[1:], anyAddress.MatchString)
	mayBeHeader := len(t.accounts) == 0 && len(cells) > 1 && t.wanted != "" // with a first column named #
	if isComment && !mayBeHeader {
		return nil
	}
	for i, cell := range cells {
		cells[i] = bare(cell)
	}
	if err := t.findColumn(cells); err != nil {
		return err
	}

	cell := t.cellOf(cells)
	if len(t.accounts) == 0 {
		if !looksLikeAddress(cell) {
			t.above = append(t.above, row{t.line, slices.Clone(cells)})
			return nil
		}
		if err := t.checkAbove(); err != nil {
			return err
		}
	}
	if cell == "" || t.headings[cell] {
		return nil
	}
	if space := strings.IndexFunc(cell, unicode.IsSpace); space > 0 && !remnant.MatchString(cell[space:]) {
		cell = cell[:space] // an address with a remark
	}
	address, err := watch.ParseAddress(cell)
	t.accounts = append(t.accounts, address)
	return err
}

// findColumn takes the first column that holds an address or has the wanted
// heading, and refuses a second.
func (t *table) findColumn(cells []string) error {
	if t.wanted != "" && t.column >= 0 {
		return nil
	}
	for i, cell := range cells {
		switch {
		case i == t.column || t.wanted == "" && !looksLikeAddress(cell) ||
			t.wanted != "" && !strings.EqualFold(cell, t.wanted):
		case t.column < 0:
			t.column = i
		case t.wanted != "":
			return fmt.Errorf("columns %d and %d have the same heading; give --column a number", t.column+1, i+1)
		default:
			return fmt.Errorf("columns %d and %d both hold addresses; choose one with --column", t.column+1, i+1)
		}
	}
	return nil
}

// checkAbove refuses a damaged first address, which would otherwise pass for a
// header: one that is still partly there, or that stands under the real heading.
func (t *table) checkAbove() error {
	headed, stray := false, 0
	for _, r := range t.above {
		cell := t.cellOf(r.cells)
		t.headings[cell] = true
		switch {
		case cell == "":
		case strings.EqualFold(cell, t.wanted) || heading.MatchString(cell):
			headed, stray = true, 0
		case remnant.MatchString(cell):
			t.line = r.line
			return errors.New("an address there is damaged, or does not begin its cell; " +
				"put it right, or begin the line with # to skip it")
		case headed && stray == 0:
			stray = r.line
		}
	}
	t.above = nil
	if stray > 0 {
		t.line = stray
		return watch.ErrNoAddress
	}
	return nil
}
