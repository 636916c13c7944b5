// Package watchfile reads the addresses for a watch list from a file, in the forms in which people save them: a plain
// list, or a table from a spreadsheet.
package watchfile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxSize is the size in bytes of the largest file.
const maxSize = 256 << 20

// Read returns the addresses in a list, or in the one column of a table that
// holds addresses. Column, if not empty, chooses one by its heading or its number.
//
// A title and a header may stand above the addresses. Anything else in their
// column is an error, since skipping it could mean missing someone's deposits.
func Read(r io.Reader, column string) ([]string, error) {
	decoded := transform.NewReader(r, unicode.BOMOverride(encoding.Nop.NewDecoder()))
	data, err := io.ReadAll(io.LimitReader(decoded, maxSize+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > maxSize:
		return nil, errors.New("the file is over the limit of 256 MiB; split it")
	case bytes.IndexByte(data, 0) >= 0:
		return nil, errors.New("the file is not plain text; save it as CSV in UTF-8")
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))

	t := newTable(column)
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
		t.line, _ = rows.FieldPos(0)
		if err := t.readRow(cells); err != nil {
			return nil, fmt.Errorf("line %d: %w", t.line, err)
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

var anyAddress = regexp.MustCompile(`(?i)\b[GCM][A-Z2-7]{55}([A-Z2-7]{13})?\b`)

// separatorOf returns the separator that stands next to the first address that has one.
func separatorOf(text string) rune {
	const separators, padding = ",;\t|", " \"'=\u00a0"
	for _, at := range anyAddress.FindAllStringIndex(text, 50) {
		before, after := strings.TrimRight(text[:at[0]], padding), strings.TrimLeft(text[at[1]:], padding)
		if strings.TrimSpace(before[strings.LastIndexByte(before, '\n')+1:]) == "" {
			before = "" // a tab there only indents
		}
		neighbours := before[max(len(before)-1, 0):] + after[:min(len(after), 1)]
		if i := strings.IndexAny(neighbours, separators); i >= 0 {
			return rune(neighbours[i])
		}
	}
	return ','
}
