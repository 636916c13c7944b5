package horizon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/ledger"
)

const pageLimit = 200

// insist tries a step a few times, since the next host behind a load balancer
// may do better. Then it gives up, so that another endpoint gets its turn.
func insist(ctx context.Context, step func() error) error {
	const tries, throttledTries, longestWait = 6, 10, 10 * time.Second
	delays := retry.NewBackoff(20*time.Millisecond, time.Second)
	for failed, throttled := 0, 0; ; {
		err := step()
		answer, _ := errors.AsType[*statusError](err)
		switch {
		case err == nil || ctx.Err() != nil || errors.Is(err, errSilent) || errors.Is(err, errTooLarge):
			return err
		case answer != nil && (answer.keyRefused() || answer.retryAfter > longestWait):
			return err
		case statusOf(err) == http.StatusTooManyRequests:
			if throttled++; throttled == throttledTries {
				return err
			}
		default:
			if failed++; failed == tries {
				return err
			}
		}
		if err := delays.Wait(ctx); err != nil {
			return err
		}
	}
}

func pageQuery(after int64, limit int) url.Values {
	return url.Values{"cursor": {strconv.FormatInt(after, 10)}, "limit": {strconv.Itoa(limit)}, "order": {"asc"}}
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// decode lets read take an answer's JSON as it arrives, and insists that the
// answer is whole. Nothing that read has seen may be used if it fails.
func (h *Host) decode(ctx context.Context, r request, read func(*jsontext.Decoder) error) error {
	return h.get(ctx, r, func(body io.Reader) error {
		decoder := decoders.Get().(*jsontext.Decoder)
		defer func() {
			if decoder.InputOffset()+int64(len(decoder.UnreadBuffer())) <= largestPooled {
				decoders.Put(decoder)
			}
		}()
		decoder.Reset(body, ledger.Lenient...)
		err := read(decoder)
		if err == nil {
			if _, err = decoder.ReadToken(); errors.Is(err, io.EOF) {
				return nil
			}
		}
		// The cause is not quoted: it could hold the body's text.
		if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
			return fmt.Errorf("the answer was cut after %d bytes", decoder.InputOffset())
		}
		return fmt.Errorf("the answer is broken or not Horizon's JSON at byte %d", decoder.InputOffset())
	})
}

var errShape = errors.New("unexpected JSON")

// page fetches a collection and calls read to take each record from the decoder.
func (h *Host) page(ctx context.Context, r request, read func(*jsontext.Decoder) error) error {
	return h.decode(ctx, r, func(d *jsontext.Decoder) error {
		return member(d, "_embedded", func() error {
			return member(d, "records", func() error {
				if token, err := d.ReadToken(); err != nil || token.Kind() != '[' {
					return errors.Join(err, errShape)
				}
				for d.PeekKind() != ']' {
					if err := read(d); err != nil {
						return err
					}
				}
				_, err := d.ReadToken()
				return err
			})
		})
	})
}

// member reads an object, with read for the one member that it must have.
func member(d *jsontext.Decoder, name string, read func() error) error {
	if token, err := d.ReadToken(); err != nil || token.Kind() != '{' {
		return errors.Join(err, errShape)
	}
	found := false
	for d.PeekKind() != '}' {
		token, err := d.ReadToken()
		switch {
		case err != nil:
		case token.String() == name:
			found, err = true, read()
		default:
			err = d.SkipValue()
		}
		if err != nil {
			return err
		}
	}
	if _, err := d.ReadToken(); err != nil || found {
		return err
	}
	return errShape
}

func fetchPage[T any](ctx context.Context, h *Host, r request) (records []T, err error) {
	err = h.page(ctx, r, func(d *jsontext.Decoder) error {
		records = append(records, *new(T))
		return json.UnmarshalDecode(d, &records[len(records)-1])
	})
	return records, err
}

func fetchOne[T any](ctx context.Context, h *Host, r request) (record T, err error) {
	err = h.decode(ctx, r, func(d *jsontext.Decoder) error { return json.UnmarshalDecode(d, &record) })
	return record, err
}

// Root is what a host says of itself. It trails the data by up to a second.
type Root struct {
	Network        string    `json:"network_passphrase"`
	Oldest         uint32    `json:"history_elder_ledger"`
	Latest         uint32    `json:"history_latest_ledger"`
	LatestClosedAt time.Time `json:"history_latest_ledger_closed_at"`
}

// Root asks the host once. A network that is not empty must be the host's.
func (h *Host) Root(ctx context.Context, network string) (Root, error) {
	root, err := fetchOne[Root](ctx, h, request{path: "/"})
	switch {
	case err != nil:
	case root.Network == "":
		err = errors.New("GET /: the answer is not Horizon's root")
	case network != "" && root.Network != network:
		err = anotherNetwork(root.Network, network)
	case root.Latest == 0:
		err = errors.New("the host has just started and shows no ledger yet")
	}
	return root, err
}
