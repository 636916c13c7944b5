package listener

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tidemark/tidemark/ledger"
)

// The ledger has no index on hashes or accounts, which would slow every commit.
// Horizon has, so a search asks it for ids. For what Horizon has pruned or does
// not index, it scans the stream's own tables for a limited time.
const (
	askTime   = 3 * time.Second
	scanTime  = 6 * time.Second // for all streams together
	mostFound = 100
)

// search looks for a transaction hash or an address in one stream after another.
type search struct {
	listener *Listener
	text     string
	found    *Found

	answers  map[string]located // by endpoint, since streams often share theirs
	scanLeft time.Duration
}

// located is what one endpoint said.
type located struct {
	tokens []int64
	err    error
}

// in returns the ids of a stream's newest operations that name the text, and notes
// what it could not search. The time that is left is shared by so many streams.
func (s *search) in(ctx context.Context, cursor ledger.Cursor, streams int) ([]string, error) {
	ids, unanswered := s.askHorizon(ctx, cursor.Stream)
	if s.found.Kind == "account" || len(ids) == 0 { // Horizon's index of accounts lacks contracts' arguments
		began := time.Now()
		stored, err := s.scan(ctx, cursor, s.scanLeft/time.Duration(streams))
		if err != nil {
			return nil, err
		}
		ids, s.scanLeft = append(ids, stored...), s.scanLeft-time.Since(began)
	}
	slices.SortFunc(ids, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(b, a)) }) // newest first
	ids = slices.Compact(ids)
	switch {
	case len(ids) >= mostFound:
		s.notePartial(cursor, "only the newest 100 operations are shown")
	case unanswered && (len(ids) == 0 || s.found.Kind == "account"):
		s.notePartial(cursor, "an endpoint did not answer, so operations that were not recorded may be missing")
	}
	return ids[:min(len(ids), mostFound)], nil
}

func (s *search) notePartial(cursor ledger.Cursor, why string) {
	s.found.Complete = false
	s.found.Notes = append(s.found.Notes, fmt.Sprintf("In stream %s, %s.", cursor.Stream, why))
}

// askHorizon asks all of a stream's endpoints, as they differ in how much history they keep.
func (s *search) askHorizon(ctx context.Context, name string) (ids []string, unanswered bool) {
	stream, err := s.listener.stream(name)
	if err != nil {
		return nil, false // it is stored and not configured, so it has no endpoint
	}
	ctx, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	answers := make([]located, len(stream.hosts))
	var asking sync.WaitGroup
	for i, host := range stream.hosts {
		var asked bool
		if answers[i], asked = s.answers[stream.Horizon[i].URL]; !asked {
			asking.Go(func() { answers[i].tokens, answers[i].err = host.Locate(ctx, s.text, mostFound) })
		}
	}
	asking.Wait()
	for i, answer := range answers {
		s.answers[stream.Horizon[i].URL] = answer
		unanswered = unanswered || answer.err != nil
		for _, token := range answer.tokens {
			ids = append(ids, strconv.FormatInt(token, 10))
		}
	}
	return ids, unanswered
}

// scan reads the built-in projections, whose rows are small and outlive pruning,
// for up to half of the time, and the ledger for the rest.
func (s *search) scan(ctx context.Context, cursor ledger.Cursor, limit time.Duration) ([]string, error) {
	scanning, stop := context.WithTimeout(ctx, limit)
	defer stop()
	firstHalf, stopFirstHalf := context.WithTimeout(scanning, limit/2)
	defer stopFirstHalf()

	pruned := cursor.PrunedPosition > 0
	var ids []string
	var projectionsErr error
	if cursor.Kind == ledger.HorizonStream && (pruned || s.found.Kind == "transaction") {
		ids, projectionsErr = s.scanProjections(firstHalf, cursor.Stream)
		if projectionsErr != nil && firstHalf.Err() == nil {
			return nil, projectionsErr
		}
	}
	if s.found.Kind == "transaction" && len(ids) > 0 {
		return s.addSameTransaction(ctx, cursor.Stream, ids)
	}

	inLedger, scanned, err := s.scanLedger(scanning, cursor.Stream)
	switch {
	case err != nil && (scanning.Err() == nil || ctx.Err() != nil):
		return nil, err
	case err != nil:
		s.notePartial(cursor, fmt.Sprintf("only the newest %d events could be searched in the time allowed", scanned))
	case !pruned || len(inLedger) >= mostFound || len(inLedger) > 0 && s.found.Kind == "transaction":
	case projectionsErr != nil || cursor.Kind != ledger.HorizonStream:
		s.notePartial(cursor, "older events have been pruned, and could not be searched")
	default:
		s.notePartial(cursor, "older events have been pruned; only their transfers and contract calls were searched")
	}
	return append(ids, inLedger...), nil
}

func (s *search) scanProjections(ctx context.Context, stream string) ([]string, error) {
	const (
		byHash = `
			select operation_id from tidemark.transfers where stream_name = $1 and transaction_hash = $2
			union all
			select operation_id from tidemark.contract_calls where stream_name = $1 and transaction_hash = $2
			limit $3`
		byAddress = `
			(select distinct operation_id from tidemark.transfers
			 where stream_name = $1 and (from_account = $2 or to_account = $2) order by 1 desc limit $3)
			union all
			(select operation_id from tidemark.contract_calls
			 where stream_name = $1 and (source_account = $2 or contract_id = $2 or strpos(args::text, $2) > 0)
			 order by 1 desc limit $3)`
	)
	query, limit := byAddress, mostFound
	if s.found.Kind == "transaction" {
		query, limit = byHash, math.MaxInt32 // an operation may have many transfers
	}
	return pgx.CollectRows(s.listener.db.Query(ctx, query, stream, s.text, limit), pgx.RowTo[string])
}

// addSameTransaction adds a transaction's other operations, which the ledger's index finds by their tokens.
func (s *search) addSameTransaction(ctx context.Context, stream string, ids []string) ([]string, error) {
	const query = `
		select operation_id from tidemark.horizon_events
		where stream_name = $1 and paging_token between $2::text::bigint & ~4095::bigint and $2::text::bigint | 4095`
	return pgx.AppendRows(ids, s.listener.db.Query(ctx, query, stream, ids[0]), pgx.RowTo[string])
}

// scanLedger reads the events backwards until it has enough, and then the rejected
// deliveries. When it fails, it returns what it has found so far.
func (s *search) scanLedger(ctx context.Context, stream string) (ids []string, scanned int, err error) {
	const (
		step   = 5000
		events = `
			select count(*), coalesce(min(paging_token), 0),
			       coalesce((array_agg(operation_id order by paging_token, operation_id))[1], ''),
			       array_agg(operation_id) filter (where matches)
			from (select paging_token, operation_id, strpos(payload::text collate "C", $2) > 0 as matches
			      from tidemark.horizon_events
			      where stream_name = $1 and paging_token <= $3 and (paging_token < $3 or $4 = '' or operation_id < $4)
			      order by paging_token desc, operation_id desc limit $5) step`
		rejected = `
			select operation_id from tidemark.event_rejections
			where stream_name = $1 and operation_id <> '' and strpos(payload::text collate "C", $2) > 0
			order by id desc limit $3`
	)
	db := s.listener.db
	for token, id, count := int64(math.MaxInt64), "", step; count == step && len(ids) < mostFound; scanned += count {
		var matches []string
		err := db.QueryRow(ctx, events, stream, s.text, token, id, step).Scan(&count, &token, &id, &matches)
		if err != nil {
			return ids, scanned, err
		}
		ids = append(ids, matches...)
	}
	more, err := pgx.CollectRows(db.Query(ctx, rejected, stream, s.text, mostFound), pgx.RowTo[string])
	return append(ids, more...), scanned, err
}
