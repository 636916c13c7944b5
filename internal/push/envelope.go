// Package push takes events that other systems send: it validates and redacts them
// before anything is stored, and lets concurrent senders share commits.
package push

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/tidemark/tidemark/internal/canonical"
	"github.com/tidemark/tidemark/internal/classify"
	"github.com/tidemark/tidemark/internal/redact"
	"github.com/tidemark/tidemark/ledger"
)

const (
	// MaxEvent is the size in bytes of the largest event.
	MaxEvent = 1 << 20
	// MaxBatch is the number of events in the largest batch.
	MaxBatch = 1000

	maxName   = 256      // bytes of an id or a type
	maxGrowth = 32 << 10 // written out, a number such as 1e80 takes twenty times its bytes
)

// Validator checks, redacts and classifies pushed events.
type Validator struct {
	Rules    *classify.Rules
	Redactor redact.Redactor
}

// byteOrderMark begins the files of some Windows tools. RFC 8259 lets a parser ignore it.
var byteOrderMark = []byte("\uFEFF")

var parsers = sync.Pool{New: func() any { return new(canonical.Parser) }}

// Admit reads one event. No part of the item holds a secret, valid or not.
// Networks gives the names of the network; it is called only if the event has one.
func (v *Validator) Admit(body []byte, networks func() ([]string, error)) (*classify.Item, error) {
	item := new(classify.Item)
	invalid := func(problem string) (*classify.Item, error) {
		item.Invalid = &ledger.InvalidError{Detail: fmt.Sprintf("%s (%d bytes)", problem, len(body))}
		return item, nil
	}
	if len(body) > MaxEvent {
		return invalid("the event is over the limit of 1 MiB")
	}
	parser := new(canonical.Parser)
	if len(body) < 16<<10 { // a large event's memory is not worth keeping
		parser = parsers.Get().(*canonical.Parser)
		defer parsers.Put(parser)
		parser.Reset()
	}
	body = bytes.TrimPrefix(body, byteOrderMark)
	event, err := parser.Parse(body)
	if event == nil {
		_, err = parser.Parse(flatten(body)) // it may be sound JSON, and only too deep for the decoder
	}
	if err != nil {
		return invalid(err.Error())
	}
	if event.Kind() != canonical.Object {
		return invalid("an event must be a JSON object")
	}

	problem := readEnvelope(event, item)
	clean, left := v.Redactor.RedactWholeKeys(event)
	if left {
		item.WholeKeyFingerprint = sha256.Sum256(event.Append(make([]byte, 0, len(body))))
		clean = v.Redactor.Redact(event)
	}
	if !clean {
		return invalid("a key holds a secret seed")
	}
	item.SetPayload(event.Append(make([]byte, 0, len(body))))
	if len(item.Payload) > 2*len(body)+maxGrowth {
		item.Payload = nil
		return invalid("the event's canonical form is over the limit of twice its size and 32 KiB")
	}
	if network := event.Get("network"); problem == nil && network != nil {
		names, err := networks()
		if err != nil {
			return nil, err
		}
		isNamed := func(name string) bool { return strings.EqualFold(name, network.Text()) }
		if network.Kind() != canonical.String || !slices.ContainsFunc(names, isNamed) {
			problem = fmt.Errorf("network must be absent, or this deployment's: %q", names)
		}
	}
	if problem != nil {
		item.Invalid = &ledger.InvalidError{Detail: problem.Error()}
	}
	v.Rules.Classify(item, event)
	return item, nil
}

// The contract's part ends at the first colon and the sequence begins after the
// last, so only the contract's colons need escaping for an id to be unambiguous.
var escapeContract = strings.NewReplacer("%", "%25", ":", "%3A")

// readEnvelope checks the keys that every pushed event has, and gives the item its id, token and type.
func readEnvelope(event *canonical.Value, item *classify.Item) error {
	contract, err := readName(event, "contractId")
	if err != nil {
		return err
	}
	id, err := readName(event, "eventId")
	if err != nil {
		return err
	}
	sequence, err := readWholeNumber(event, "sequence")
	if err != nil {
		return err
	}
	item.OperationID = escapeContract.Replace(contract) + ":" + id + ":" + event.Get("sequence").Text()
	item.ContractID, item.PagingToken = contract, sequence

	if item.Type, err = readName(event, "type"); err != nil {
		return err
	}
	if err := checkTimestamp(event); err != nil {
		return err
	}
	if payload := event.Get("payload"); payload.Kind() != canonical.Object {
		return fmt.Errorf("payload must be an object%s", kindHint(payload, canonical.Object))
	}
	if version := event.Get("schemaVersion"); version.Kind() == canonical.String {
		return fmt.Errorf("schemaVersion must be a whole number from 1, or absent%s",
			kindHint(version, canonical.Number))
	}
	if event.Get("ledger") != nil {
		_, err = readWholeNumber(event, "ledger")
	}
	return err
}

func readName(event *canonical.Value, key string) (string, error) {
	text := event.Get(key).Text()
	unfit := func(r rune) bool { return unicode.IsControl(r) || r == unicode.ReplacementChar }
	if event.Get(key).Kind() != canonical.String || strings.TrimSpace(text) == "" || len(text) > maxName ||
		strings.ContainsFunc(text, unfit) {
		return "", fmt.Errorf("%s must be a text of 1 to %d bytes without control characters%s",
			key, maxName, kindHint(event.Get(key), canonical.String))
	}
	if redact.HasSeed(text) {
		return "", fmt.Errorf("%s holds a secret seed", key)
	}
	return text, nil
}

func readWholeNumber(event *canonical.Value, key string) (int64, error) {
	n, whole := event.Get(key).Int()
	if event.Get(key).Kind() != canonical.Number || !whole || n < 0 {
		return 0, fmt.Errorf("%s must be a whole number from 0 to 2^63-1%s",
			key, kindHint(event.Get(key), canonical.Number))
	}
	return n, nil
}

// rfc3339 divides a time into its date, hour and minute, second, fraction and
// offset. The RFC allows what Go's parser does not: a space or a small t after
// the date, a small z, and a leap second.
var rfc3339 = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)[Tt ](\d\d?:\d\d):(\d\d)([.,]\d+)?([Zz]|[+-][\d:]{2,5})?$`)

// checkTimestamp only checks: the time is stored as it was sent.
func checkTimestamp(event *canonical.Value) error {
	const must = "timestamp must be an RFC 3339 time such as 2026-01-15T10:30:00Z, " +
		"or a whole number since the Unix epoch"
	value := event.Get("timestamp")
	if _, err := readWholeNumber(event, "timestamp"); err == nil {
		return nil
	}
	parts := rfc3339.FindStringSubmatch(value.Text())
	if parts == nil {
		return errors.New(must + kindHint(value, canonical.Number))
	}
	date, minute, second, offset := parts[1], parts[2], parts[3], strings.ToUpper(parts[5])
	if offset != "Z" && len(offset) != len("+01:00") {
		return errors.New(must + "; it must end in its time zone, as Z or as an offset with a colon, such as +01:00")
	}
	if second == "60" {
		second = "59"
	}
	if _, err := time.Parse(time.RFC3339, date+"T"+minute+":"+second+offset); err != nil {
		return errors.New(must + "; there is no such date or time")
	}
	return nil
}

// kindHint returns an ending for an error about a value that is missing, or that would look right to its sender but has
// the wrong JSON type.
func kindHint(v *canonical.Value, want canonical.Kind) string {
	_, whole := v.Int()
	switch kind := v.Kind(); {
	case kind == canonical.Absent:
		return "; it is missing"
	case kind == canonical.String && want == canonical.Number && whole,
		kind == canonical.String && want == canonical.Object && bytes.HasPrefix(v.Bytes(), []byte("{")):
		return "; it is a string, so send it without the quotes"
	case kind == canonical.Number && want == canonical.String:
		return "; it is a number, so put it in quotes"
	}
	return ""
}
