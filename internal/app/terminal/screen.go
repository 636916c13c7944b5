package terminal

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"github.com/schollz/progressbar/v3"
)

// Screen shares one output between log lines and a progress bar.
type Screen struct {
	out io.Writer
	mu  sync.Mutex
	bar *progressbar.ProgressBar
}

// NewScreen returns a screen that draws a bar only if out is a terminal.
func NewScreen(out io.Writer) *Screen { return &Screen{out: out} }

// Write prints whole lines in place of the bar, which its next move draws again.
func (s *Screen) Write(lines []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bar != nil {
		_ = s.bar.Clear() // the write below reports a broken output
	}
	_, err := s.out.Write(inertJSON(lines))
	return len(lines), err
}

// Progress draws the bar.
func (s *Screen) Progress(done, total int64, description string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !Is(s.out) || total <= 0 {
		return
	}
	if s.bar == nil {
		s.bar = progressbar.NewOptions64(total+1, progressbar.OptionSetWriter(s.out), progressbar.OptionSetWidth(20),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false),
			progressbar.OptionShowDescriptionAtLineEnd(), progressbar.OptionUseANSICodes(true))
	}
	s.bar.ChangeMax64(total + 1) // a bar that reaches its end would stay on the screen
	s.bar.Describe(description)
	_ = s.bar.Set64(min(done, total))
}

// EndProgress takes the bar away.
func (s *Screen) EndProgress() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bar != nil {
		_ = s.bar.Clear()
		s.bar = nil
	}
}

// Logger returns a logger in a format: json, text, or auto for text on a terminal.
func (s *Screen) Logger(level, format string) (zerolog.Logger, error) {
	threshold, err := zerolog.ParseLevel(level)
	if err != nil || threshold < zerolog.DebugLevel || threshold > zerolog.ErrorLevel {
		return zerolog.Logger{}, errors.New("--log-level takes debug, info, warn or error")
	}
	var out io.Writer = s
	switch {
	case format == "text" || format == "auto" && Is(s.out):
		noColor := !Is(s.out) || os.Getenv("NO_COLOR") != ""
		out = zerolog.ConsoleWriter{Out: s, TimeFormat: time.TimeOnly, NoColor: noColor}
	case format != "json" && format != "auto":
		return zerolog.Logger{}, errors.New("--log-format takes json, text or auto")
	}
	return zerolog.New(out).Level(threshold).With().Timestamp().Logger(), nil
}
