package terminal_test

import (
	"bytes"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"

	"github.com/tidemark/tidemark/internal/app/terminal"
)

// memo would clear the screen, begin a line and turn the text around.
const memo = "é\x1b[2J\u009b1m\r\n\t\u202e\x7f\U000e0001"

func wantInert(t *testing.T, what, output string, lines int) {
	t.Helper()
	if strings.Count(output, "\n") != lines || !strings.Contains(output, "é") ||
		strings.ContainsFunc(output, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
		t.Errorf("%s gave %q", what, output)
	}
}

func TestTextFromTheChainCannotActOnATerminal(t *testing.T) {
	var table, encoded bytes.Buffer
	if err := terminal.Table(&table, [][]string{{"MEMO", "ID"}, {memo, ""}}); err != nil {
		t.Fatal(err)
	}
	wantInert(t, "Table", table.String(), 2)

	var decoded string
	if err := terminal.JSON(&encoded, memo); err != nil || json.Unmarshal(encoded.Bytes(), &decoded) != nil ||
		decoded != memo {
		t.Errorf("JSON gave %q, %v", decoded, err)
	}
	wantInert(t, "JSON", encoded.String(), 1)

	for _, format := range []string{"json", "text", "auto"} {
		var out bytes.Buffer
		screen := terminal.NewScreen(&out)
		log, err := screen.Logger("info", format)
		if err != nil {
			t.Fatal(err)
		}
		screen.Progress(1, 2, "no bar is drawn in a file")
		log.Debug().Msg("below the level")
		log.Info().Str("memo", memo).Msg("applied")
		wantInert(t, "the log as "+format, out.String(), 1)
	}
}

func TestLoggerSaysWhatItsFlagsTake(t *testing.T) {
	for _, c := range [][3]string{
		{"trace", "json", "--log-level takes"}, {"", "json", "--log-level takes"},
		{"info", "xml", "--log-format takes"},
	} {
		if _, err := terminal.NewScreen(new(bytes.Buffer)).Logger(c[0], c[1]); err == nil ||
			!strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q: got %v", c, err)
		}
	}
}

func TestCountsAndSpansAreShort(t *testing.T) {
	got := []string{terminal.Count(1234567), terminal.Span(1500 * time.Millisecond), terminal.Span(61 * time.Minute),
		terminal.Span(50 * time.Hour)}
	if strings.Join(got, " ") != "1,234,567 2s 1h1m 2d2h" {
		t.Errorf("got %q", got)
	}
}
