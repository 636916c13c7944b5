package feed

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/tidemark/tidemark/internal/canonical"
	"github.com/tidemark/tidemark/internal/postgres"
	"github.com/tidemark/tidemark/internal/retry"
)

// Webhook receives each applied event at least once, in order, signed as
// Standard Webhooks describes.
type Webhook struct {
	Name   string
	URL    string
	Secret string // whsec_ and at least 24 bytes in base64

	// Retired forgets the webhook's position, so that pruning no longer waits for it.
	Retired bool
}

// Validate checks the URL and the secret, and repeats neither.
func (w Webhook) Validate() error {
	const shortest = 32 // 24 bytes in base64
	if w.Retired {
		return nil
	}
	if u, err := url.Parse(w.URL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("url: takes a URL that begins with http:// or https://")
	}
	if _, err := webhooks.NewWebhook(w.Secret); err != nil || len(strings.TrimPrefix(w.Secret, "whsec_")) < shortest {
		return errors.New("secret: takes whsec_ and 24 or more random bytes in base64, " +
			"such as whsec_$(openssl rand -base64 32)")
	}
	return nil
}

// Register makes pruning wait for the webhook, or no longer if it is retired.
func (w Webhook) Register(ctx context.Context, db postgres.DB, stream string) error {
	statement := `insert into tidemark.feed_readers (stream_name, name) values ($1, $2) on conflict do nothing`
	if w.Retired {
		statement = `delete from tidemark.feed_readers where stream_name = $1 and name = $2`
	}
	_, err := db.Exec(ctx, statement, stream, w.Name)
	return err
}

// Deliver sends events until ctx ends. It reads the feed as any reader would
// and holds no lock, so a dead receiver costs ingestion nothing.
func (w Webhook) Deliver(ctx context.Context, db postgres.DB, stream string, onFault func(error)) {
	client := &http.Client{
		Transport: http.DefaultTransport.(*http.Transport).Clone(), Timeout: 15 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	defer client.CloseIdleConnections()
	d := delivery{Webhook: w, db: db, client: client, stream: stream}
	delays := retry.NewBackoff(250*time.Millisecond, time.Minute)
	for ctx.Err() == nil {
		sent, err := d.round(ctx)
		if sent > 0 {
			delays.Reset()
		}
		if err != nil && ctx.Err() == nil {
			onFault(err)
			delay := delays.NextBackOff()
			if refused, ok := errors.AsType[*refusal](err); ok {
				delay = max(delay, refused.retryAfter)
			}
			_ = retry.Sleep(ctx, delay) // the loop sees the end of ctx
		}
	}
}

// delivery is a webhook at work on one stream.
type delivery struct {
	Webhook
	db     postgres.DB
	client *http.Client
	stream string

	unsent []Event // the rest of the page that was read last
	after  string  // the position that unsent follows
}

// round sends events for about a second and saves the webhook's feed position. It reads
// that from the database each time, so after a restore the webhook goes back with the event ledger.
func (d *delivery) round(ctx context.Context) (sent int, err error) {
	const (
		load = `select resume_token from tidemark.feed_readers where stream_name = $1 and name = $2`
		save = `
			update tidemark.feed_readers set resume_token = $4, problem = $5
			where stream_name = $1 and name = $2 and resume_token = $3`
	)
	var from string
	if err := d.db.QueryRow(ctx, load, d.stream, d.Name).Scan(&from); err != nil {
		return 0, errors.Join(err, d.Register(ctx, d.db, d.stream))
	}
	if !d.holdsEventsAfter(ctx, from) {
		d.after = from
		d.unsent, err = Read(ctx, d.db, d.stream, from, 200, 5*time.Second)
	}
	for began := time.Now(); err == nil && len(d.unsent) > 0 && time.Since(began) < time.Second; {
		if err = d.send(ctx, d.client, d.unsent[0]); err == nil {
			d.after, d.unsent = d.unsent[0].ResumeToken, d.unsent[1:]
			sent++
		}
	}
	problem := ""
	if err != nil && ctx.Err() == nil {
		problem = canonical.Escape([]byte(err.Error()))
	}
	if sent > 0 || problem != "" {
		saving, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, saveErr := d.db.Exec(saving, save, d.stream, d.Name, from, d.after, problem)
		err = errors.Join(err, saveErr)
	}
	return sent, err
}

// holdsEventsAfter reports whether the unsent events are still the ones that
// follow a position. A restore can undo them and leave the position as it was,
// so it asks the feed, for no events, whether the last one's token still stands.
func (d *delivery) holdsEventsAfter(ctx context.Context, position string) bool {
	if len(d.unsent) == 0 || d.after != position {
		return false
	}
	_, err := d.db.Exec(ctx, `select from tidemark.feed($1, $2, 0)`, d.stream, d.unsent[len(d.unsent)-1].ResumeToken)
	return err == nil
}

func (w Webhook) send(ctx context.Context, client *http.Client, e Event) error {
	body, err := json.Marshal(e)
	if err != nil {
		return err
	}
	signer, err := webhooks.NewWebhook(w.Secret)
	if err != nil {
		return err
	}
	digest := sha256.Sum256(append([]byte(e.Stream+"\x00"+e.OperationID+"\x00"), e.Payload...))
	id, now := fmt.Sprintf("msg_%x", digest[:16]), time.Now()
	signature, err := signer.Sign(id, now, body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(webhooks.HeaderWebhookID, id)
	request.Header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(webhooks.HeaderWebhookSignature, signature)

	response, err := client.Do(request)
	if err != nil {
		return errors.Unwrap(err) // without the URL, which may hold a key
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10) // keeps the connection
	if response.StatusCode/100 != 2 {
		return &refusal{response.StatusCode, e.Position, retryAfter(response)}
	}
	return nil
}

// refusal is a receiver's answer other than 2xx.
type refusal struct {
	status     int
	position   int64
	retryAfter time.Duration
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("the receiver answered %d to event %d", r.status, r.position)
	if r.retryAfter > 0 {
		text += fmt.Sprintf(", and is given %s as its Retry-After asks", r.retryAfter)
	}
	return text
}

// retryAfter returns how long a 429 or a 503 asks to be left alone. The bound
// keeps a mistaken header from ending delivery for good.
func retryAfter(response *http.Response) time.Duration {
	const longest = time.Hour
	if response.StatusCode != http.StatusTooManyRequests && response.StatusCode != http.StatusServiceUnavailable {
		return 0
	}
	return min(retry.WaitIn(response.Header, "Retry-After"), longest)
}
