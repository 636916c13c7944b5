package simulator

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"
)

var (
	defaultSource = Account("source")
	feeSponsor    = party{account: Account("sponsor")}
)

// A closer turns transactions into blocks. It keeps its buffers from one ledger to the next.
type closer struct {
	writer
	hash     [32]byte // of the last transaction or ledger; each hash covers all that came before
	block    block
	closedAt string
	draft    draft
	scratch  []byte
}

func (c *closer) seal(sequence uint32, closedAt time.Time, txs []Tx) *block {
	c.writer = writer{buf: c.buf[:0], depth: recordDepth}
	c.closedAt = closedAt.Format(time.RFC3339)
	c.block = block{
		sequence: sequence, closedAt: closedAt, parent: c.hash,
		txs: c.block.txs[:0], ops: c.block.ops[:0], legs: c.block.legs[:0], participants: c.block.participants[:0],
	}
	for _, tx := range txs {
		c.transaction(tx)
	}

	b := c.block
	b.hash = c.rehash(ledgerToken(sequence), nil)
	b.text = string(c.buf)
	b.txs, b.ops, b.legs = slices.Clone(b.txs), slices.Clone(b.ops), slices.Clone(b.legs)
	b.participants = slices.Clone(b.participants)
	return &b
}

// rehash folds content into the running hash, so that chains with different histories share no hash from there on.
func (c *closer) rehash(token int64, content []byte) [32]byte {
	c.scratch = binary.BigEndian.AppendUint64(append(c.scratch[:0], c.hash[:]...), uint64(token))
	c.scratch = append(append(c.scratch, c.closedAt...), content...)
	c.hash = sha256.Sum256(c.scratch)
	return c.hash
}

// keep stores a string that [Chain.Operations] will need, and returns its span.
func (c *closer) keep(s string) span { return c.written(func() { c.put(s) }) }

// written returns the span of what write appends.
func (c *closer) written(write func()) span {
	start := len(c.buf)
	write()
	return span{uint32(start), uint32(len(c.buf))}
}

func (c *closer) transaction(tx Tx) {
	if len(tx.Ops) == 0 || len(tx.Ops) > 4095 {
		panic("simulator: a transaction needs 1 to 4095 operations")
	}
	b := &c.block
	start, firstOp := len(c.buf), len(b.ops)
	source := parseParty(cmp.Or(tx.Source, defaultSource))
	stored := storedTx{
		token:      ledgerToken(b.sequence) | int64(len(b.txs)+1)<<12,
		failed:     tx.Failed,
		soroban:    tx.Ops[0].kind == xdr.OperationTypeInvokeHostFunction,
		operations: int32(len(tx.Ops)),
		source:     c.keep(source.account),
		memoType:   c.keep(tx.Memo.Type),
		memoValue:  c.keep(tx.Memo.Value),
		memo:       c.written(func() { c.memo(tx.Memo) }),
	}

	// The details are written first: the transaction's hash depends on them, and each operation's head has the hash.
	for i, op := range tx.Ops {
		c.operationDetails(stored.token+int64(i+1), op, sourceOf(op, source))
	}
	sum := c.rehash(stored.token, c.buf[start:])
	hash := hex.EncodeToString(sum[:])
	for i, op := range tx.Ops {
		c.operationHead(&b.ops[firstOp+i], sourceOf(op, source), hash, tx.Failed)
	}

	var inner [32]byte
	if tx.FeeBump {
		inner = sha256.Sum256(sum[:])
		stored.innerHash = c.keep(hex.EncodeToString(inner[:]))
	}
	c.scratch = appendResult(c.scratch[:0], tx, inner[:])
	stored.hash = c.keep(hash)
	stored.head = c.written(func() { c.transactionHead(tx, stored.token, source, hash) })
	stored.result = c.written(func() { c.buf = base64.StdEncoding.AppendEncode(c.buf, c.scratch) })
	stored.tail = c.written(func() { c.transactionTail(tx, sum, inner) })

	b.txs = append(b.txs, stored)
	if !tx.Failed {
		b.successfulTxs++
		b.successfulOps += len(tx.Ops)
	}
}

func sourceOf(op Op, txSource party) party {
	if op.source == "" {
		return txSource
	}
	return parseParty(op.source)
}

func (c *closer) operationDetails(id int64, op Op, source party) {
	b, d := &c.block, &c.draft
	*d = draft{
		writer: &c.writer, source: source, changes: op.changes,
		legs: d.legs[:0], participants: d.participants[:0],
	}
	d.involve(source.account)
	stored := storedOp{id: id, kind: op.kind, tx: int32(len(b.txs)), details: c.written(func() { op.describe(d) })}

	stored.contract, stored.function = c.keep(d.call.Contract), c.keep(d.call.Function)
	stored.legs = span{uint32(len(b.legs)), uint32(len(b.legs) + len(d.legs))}
	for _, leg := range d.legs {
		b.legs = append(b.legs, storedLeg{
			from: c.keep(leg.From), to: c.keep(leg.To), toMuxedID: c.keep(leg.ToMuxedID),
			asset: c.keep(leg.Asset), amount: c.keep(leg.Amount),
		})
	}
	stored.participants = span{uint32(len(b.participants)), uint32(len(b.participants) + len(d.participants))}
	for _, account := range d.participants {
		b.participants = append(b.participants, digest(account))
	}
	if op.overrides != nil {
		if b.overrides == nil {
			b.overrides = map[int64][]member{}
		}
		b.overrides[id] = op.overrides
	}
	b.ops = append(b.ops, stored)
}

func (c *closer) operationHead(op *storedOp, source party, hash string, failed bool) {
	token := strconv.FormatInt(op.id, 10)
	op.token, op.source = c.keep(token), c.keep(source.account)
	op.head = c.written(func() {
		c.text("id", token)
		c.text("paging_token", token)
		c.boolean("transaction_successful", !failed)
		c.party("source_account", "source_account", source)
		c.text("type", typeName(op.kind))
		c.number("type_i", int(op.kind))
		c.text("created_at", c.closedAt)
		c.text("transaction_hash", hash)
	})
}

func (c *closer) memo(memo Memo) {
	switch memo.Type {
	case "text":
		// The round trip through runes replaces each invalid byte, as Horizon does.
		c.escaped("memo", strings.ReplaceAll(string([]rune(memo.Value)), "\x00", ""))
		c.text("memo_bytes", base64.StdEncoding.EncodeToString([]byte(memo.Value)))
	case "id":
		c.text("memo", memo.Value)
	case "hash", "return":
		c.text("memo", base64.StdEncoding.EncodeToString(must(hex.DecodeString(memo.Value))))
	}
}

func (c *closer) transactionHead(tx Tx, token int64, source party, hash string) {
	payer := source
	if tx.FeeBump {
		payer = feeSponsor
	}
	c.text("id", hash)
	c.digits("paging_token", uint64(token))
	c.boolean("successful", !tx.Failed)
	c.text("hash", hash)
	c.number("ledger", int(c.block.sequence))
	c.text("created_at", c.closedAt)
	c.party("source_account", "account", source)
	c.digits("source_account_sequence", uint64(token>>12))
	c.party("fee_account", "fee_account", payer)
	c.digits("fee_charged", fee(tx))
	c.digits("max_fee", 10*fee(tx))
	c.number("operation_count", len(tx.Ops))
}

func (c *closer) transactionTail(tx Tx, hash, inner [32]byte) {
	c.text("memo_type", cmp.Or(tx.Memo.Type, "none"))
	c.signatures(hash)
	c.open("preconditions", "{")
	c.open("timebounds", "{")
	c.text("min_time", "0")
	c.digits("max_time", uint64(c.block.closedAt.Unix()+300))
	c.close("}")
	c.close("}")
	if !tx.FeeBump {
		return
	}
	c.open("fee_bump_transaction", "{")
	c.text("hash", hex.EncodeToString(hash[:]))
	c.signatures(hash)
	c.close("}")
	c.open("inner_transaction", "{")
	c.text("hash", hex.EncodeToString(inner[:]))
	c.signatures(inner)
	c.digits("max_fee", baseFee*uint64(len(tx.Ops)))
	c.close("}")
}

func (c *closer) signatures(hash [32]byte) {
	c.open("signatures", "[")
	c.text("", base64.StdEncoding.EncodeToString(append(hash[:], hash[:]...)))
	c.close("]")
}
