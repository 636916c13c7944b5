package simulator

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"net/http"
	"strconv"
	"strings"
)

const (
	defaultLimit = 10
	maxLimit     = 200
)

// A query is the paging that a request asks for.
type query struct {
	cursor     string // as links repeat it, with "now" resolved
	position   int64  // the cursor's value, an exclusive bound
	pair       bool   // the cursor has the form of an effect's, such as 12-1
	descending bool
	limit      int
}

func (v *view) parseQuery(r *http.Request) (query, *problem) {
	params := r.URL.Query()
	q := query{cursor: params.Get("cursor"), limit: defaultLimit}
	if q.cursor == "now" {
		q.cursor = strconv.FormatInt(ledgerToken(v.latest+1)-1, 10)
	}
	q.cursor = cmp.Or(r.Header.Get("Last-Event-ID"), q.cursor)
	position, cursorErr := strconv.ParseInt(q.cursor, 10, 64)
	if cursorErr == nil && position < 0 {
		return q, invalid("cursor", fmt.Sprintf("the cursor %d is a negative number: ", position))
	}

	if text := params.Get("limit"); text != "" {
		var err error
		switch q.limit, err = strconv.Atoi(text); {
		case err != nil:
			return q, invalid("limit", "unparseable value")
		case q.limit <= 0:
			return q, invalid("limit", "invalid limit: non-positive value provided")
		case q.limit > maxLimit:
			return q, invalid("limit", "invalid limit: value provided that is over limit max of 200")
		}
	}

	order := params.Get("order")
	q.descending = order == "desc"
	switch {
	case order != "" && order != "asc" && order != "desc":
		return q, invalid("order", "order: invalid value")
	case q.cursor == "" && q.descending:
		q.position = math.MaxInt64
	case q.cursor == "" || cursorErr == nil:
		q.position = position
	default:
		q.position, q.pair = parsePair(q.cursor)
		if !q.pair {
			return q, invalid("cursor", "cursor: invalid value")
		}
	}
	return q, nil
}

func parsePair(cursor string) (position int64, ok bool) {
	left, right, _ := strings.Cut(cursor, "-")
	position, err := strconv.ParseInt(left, 10, 64)
	return position, err == nil && right != "" && allDigits(right)
}

// A collection is a list of records that runs through the ledgers.
type collection struct {
	size  func(b *block) int
	token func(b *block, i int) int64
	shows func(b *block, i int) bool
	write func(w *writer, b *block, i int)
}

// A row is the place of one record of a collection.
type row struct {
	token int64
	block *block
	index int
}

// run answers a query on the exchange's collection.
func (x *exchange) run(v *view, q query) (collection, []row, *problem) {
	switch early := q.position <= ledgerToken(v.elder); {
	case early && q.descending:
		return collection{}, nil, beforeHistory
	case early:
		// Horizon moves the cursor to just before its oldest ledger, even a cursor that names that very ledger.
		q.position = ledgerToken(max(v.elder, 1)) - 1
	case q.pair:
		return collection{}, nil, badRequest
	}
	c, p := x.route.collection(v, x.argument, x.r.URL.Query())
	if p != nil {
		return c, nil, p
	}
	rows := make([]row, 0, q.limit)
	for r := range v.scan(c, q) {
		rows = append(rows, r)
		if len(rows) == q.limit {
			break
		}
	}
	return c, rows, nil
}

// scan yields the records beyond the query's cursor, in its order.
func (v *view) scan(c collection, q query) iter.Seq[row] {
	return func(yield func(row) bool) {
		for b := range v.walk(ledgerOf(q.position), q.descending) {
			size := c.size(b)
			for i := range size {
				if q.descending {
					i = size - 1 - i
				}
				token := c.token(b, i)
				beyond := token != q.position && token < q.position == q.descending
				if beyond && c.shows(b, i) && !yield(row{token, b, i}) {
					return
				}
			}
		}
	}
}
