package source

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klauspost/compress/gzip"
)

func TestAnAnswerPastTheLimitIsRefusedAtOnce(t *testing.T) {
	for name, content := range map[string]string{
		"one long text":     `"` + strings.Repeat("a", largestAnswer) + `"`,
		"many short values": strings.Repeat("0,", 1<<20) + "0",
	} {
		var requests atomic.Int64
		h := serve(t, nil, func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.Header().Set("Content-Encoding", "gzip")
			compressed := gzip.NewWriter(w)
			_, _ = io.WriteString(compressed, `{"padding": [`+content+`]}`)
			_ = compressed.Close()
		})
		err := RetryRequest(t.Context(), func() error { _, err := getText(t, h); return err })
		if err == nil || !strings.Contains(err.Error(), "past the limit of 48 MiB") || requests.Load() != 1 {
			t.Errorf("%s: got %v after %d requests", name, err, requests.Load())
		}
	}
}

// readBody reads a text of some steps of memory, and calls then before it gives the memory back.
func readBody(t *testing.T, m *memory, steps int, then func(io.Reader) error) error {
	silence := time.AfterFunc(firstTimeout, func() {})
	defer silence.Stop()
	b := &body{ctx: t.Context(), memory: m, limit: largestAnswer, silence: silence, timeout: firstTimeout,
		source: strings.NewReader(strings.Repeat("a", steps*sizeStep))}
	return b.consume(func(r io.Reader) error {
		if _, err := io.Copy(io.Discard, r); err != nil {
			return err
		}
		return then(r)
	})
}

func TestAnswersThatOutgrowTheSharedMemoryTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const answers = 8
		m, finish := newMemory(4*sizeStep), make(chan struct{})
		var whole atomic.Int64
		var reading sync.WaitGroup
		for range answers {
			reading.Go(func() {
				if err := readBody(t, m, 10, func(io.Reader) error { whole.Add(1); <-finish; return nil }); err != nil {
					t.Error(err)
				}
			})
		}
		for want := int64(1); want <= answers; want++ {
			synctest.Wait()
			if err := readBody(t, m, 1, func(io.Reader) error { return nil }); err != nil || whole.Load() != want {
				t.Errorf("%d large answers have been read, want %d; a small one gave %v", whole.Load(), want, err)
			}
			finish <- struct{}{}
		}
		reading.Wait()
		if m.free != 4*sizeStep || m.overdrawn {
			t.Errorf("at the end %d bytes are free; overdrawn: %t", m.free, m.overdrawn)
		}
	})
}

func TestATricklingAnswerLosesItsOverdraft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := readBody(t, newMemory(0), 2, func(r io.Reader) error {
			time.Sleep(2 * longestOverdraft)
			_, err := r.Read(make([]byte, 1))
			return err
		})
		if !errors.Is(err, errSlowAndLarge) {
			t.Errorf("got %v", err)
		}
	})
}
