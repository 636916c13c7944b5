package watch

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/encoding"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tidemark/tidemark/quarantine"
)

// MaxFile is the size in bytes of the largest file.
const MaxFile = 256 << 20

// ReadFile returns the addresses in a list, or in the one column of a table that
// holds addresses. Column, if not empty, chooses one by its heading or its number.
//
// What stands above the first address is a title or a header. From there on,
// anything else in that column is an error, since skipping it could mean
// missing someone's deposits.
func ReadFile(r io.Reader, column string) ([]string, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, textunicode.BOMOverride(encoding.Nop.NewDecoder())), MaxFile+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > MaxFile:
		return nil, errors.New("the file is over the limit of 256 MiB; split it")
	case bytes.IndexByte(data, 0) >= 0:
		return nil, errors.New("the file is not plain text; save it as CSV in UTF-8")
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))

	t := table{wanted: column, column: -1}
	if number, err := strconv.Atoi(column); err == nil && number > 0 {
		t.column = number - 1
	}
	rows := csv.NewReader(strings.NewReader(text))
	rows.Comma, rows.FieldsPerRecord, rows.LazyQuotes, rows.ReuseRecord = separatorOf(text), -1, true, true
	for {
		cells, err := rows.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		if err := t.readRow(cells); err != nil {
			line, _ := rows.FieldPos(0)
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
	}
	switch {
	case t.column < 0 && column != "":
		return nil, fmt.Errorf("no column is headed %q", column)
	case len(t.accounts) == 0:
		return nil, errors.New("the file holds no G, C or M address in a cell of its own")
	}
	return t.accounts, nil
}

var (
	anyAddress = regexp.MustCompile(`(?i)\b[GCM][A-Z2-7]{55}([A-Z2-7]{13})?\b`)
	// attempt matches what was surely meant as an address.
	attempt = regexp.MustCompile(`(?i)^[GM][A-D][A-Z0-9]{18}|^C[A-D][A-Z0-9]{50,58}$`)
)

// separatorOf returns the separator that stands next to the first address that has one.
func separatorOf(text string) rune {
	const separators, padding = ",;\t|", " \"'=\u00a0"
	for _, at := range anyAddress.FindAllStringIndex(text, 50) {
		before, after := strings.TrimRight(text[:at[0]], padding), strings.TrimLeft(text[at[1]:], padding)
		neighbours := before[max(len(before)-1, 0):] + after[:min(len(after), 1)]
		if i := strings.IndexAny(neighbours, separators); i >= 0 {
			return rune(neighbours[i])
		}
	}
	return ','
}

type table struct {
	wanted   string
	column   int
	header   []string
	accounts []string
}

func (t *table) readRow(cells []string) error {
	for _, cell := range cells {
		if quarantine.HasSeed(cell) {
			return errSeed
		}
		if strings.Contains(cell, "\n") && slices.ContainsFunc(strings.Split(cell, "\n")[1:], anyAddress.MatchString) {
			return errors.New("a quote is opened and not closed before a later line's address")
		}
	}
	if strings.HasPrefix(strings.TrimSpace(cells[0]), "#") && !slices.ContainsFunc(cells[1:], anyAddress.MatchString) {
		return nil
	}
	for i, cell := range cells {
		cells[i] = strings.TrimFunc(cell, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	}
	if err := t.findColumn(cells); err != nil {
		return err
	}
	if len(t.accounts) == 0 && (t.column < 0 || t.column >= len(cells) || !attempt.MatchString(cells[t.column])) {
		t.header = append(t.header, cells...)
		return nil
	}
	if t.column >= len(cells) || cells[t.column] == "" || slices.Contains(t.header, cells[t.column]) {
		return nil
	}

	cell := cells[t.column]
	if words := strings.Fields(cell); len(words) > 1 && len(anyAddress.FindAllString(cell, 2)) == 1 {
		cell = words[0] // an address with a remark
	}
	address, err := ParseAddress(cell)
	t.accounts = append(t.accounts, address)
	return err
}

// findColumn takes the first column that holds an address, and refuses a second.
func (t *table) findColumn(cells []string) error {
	if t.wanted != "" {
		if t.column < 0 {
			t.column = slices.IndexFunc(cells, func(cell string) bool { return strings.EqualFold(cell, t.wanted) })
		}
		return nil
	}
	for i, cell := range cells {
		switch {
		case i == t.column || len(cell) < 20 || !attempt.MatchString(cell):
		case t.column < 0:
			t.column = i
		default:
			return fmt.Errorf("columns %d and %d both hold addresses; choose one with --column", t.column+1, i+1)
		}
	}
	return nil
}
