package operation

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/big"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/tidemark/tidemark/internal/canonical"
	"github.com/tidemark/tidemark/projection"
)

// ArgTypes holds the name of each kind of ScVal, by its number.
var ArgTypes = [...]string{
	"bool", "void", "error", "u32", "i32", "u64", "i64", "timepoint", "duration", "u128", "i128", "u256", "i256",
	"bytes", "string", "symbol", "vec", "map", "address",
	"contract_instance", "ledger_key_contract_instance", "ledger_key_nonce", "executable_tag",
}

// call reads Horizon's parameters: the contract, the function, then the arguments.
func (d *decoder) call(parameters []canonical.Value) {
	if len(parameters) < 2 {
		d.fail("the call names no contract and function")
		return
	}
	values := xdr.NewBytesDecoder()
	for i := range parameters {
		arg, err := decodeArg(values, parameters[i].Get("value").Bytes())
		switch {
		case err != nil:
			d.fail("parameter %d is no ScVal that this build can read", i)
			return
		case i == 0 && arg.Type == "address":
			d.event.Call = &projection.Call{ContractID: arg.Text(), Args: make([]projection.Arg, 0, len(parameters)-2)}
		case i == 1 && arg.Type == "symbol":
			d.event.Call.Function = arg.Text()
		case i > 1:
			d.event.Call.Args = append(d.event.Call.Args, arg)
		default:
			d.fail("the call does not begin with an address and a symbol")
			return
		}
	}
}

func decodeArg(values *xdr.BytesDecoder, encoded []byte) (arg projection.Arg, err error) {
	raw, err := base64.StdEncoding.AppendDecode(nil, encoded)
	if err != nil {
		return arg, err
	}
	if read, err := values.DecodeBytes(&arg.Value, raw); err != nil || read != len(raw) {
		return arg, fmt.Errorf("bad XDR after %d of %d bytes", read, len(raw))
	}
	var w scWriter
	if w.value(&arg.Value); w.err != nil {
		return arg, w.err
	}
	arg.Type, arg.JSON = ArgTypes[arg.Value.Type], w.out
	return arg, nil
}

// scWriter writes ScVals as plain JSON. Integers wider than 32 bits become
// strings, since many readers round numbers to a float64.
type scWriter struct {
	out []byte
	err error
}

func (w *scWriter) raw(text string) { w.out = append(w.out, text...) }

func (w *scWriter) quote(text string) {
	w.out, _ = jsontext.AppendQuote(w.out, text) // callers pass valid UTF-8
}

func (w *scWriter) value(v *xdr.ScVal) {
	switch v.Type {
	case xdr.ScValTypeScvBool:
		w.out = strconv.AppendBool(w.out, *v.B)
	case xdr.ScValTypeScvVoid:
		w.raw("null")
	case xdr.ScValTypeScvError:
		w.contractError(v.Error)
	case xdr.ScValTypeScvU32:
		w.out = strconv.AppendUint(w.out, uint64(*v.U32), 10)
	case xdr.ScValTypeScvI32:
		w.out = strconv.AppendInt(w.out, int64(*v.I32), 10)
	case xdr.ScValTypeScvU64:
		w.integer(false, *v.U64)
	case xdr.ScValTypeScvI64:
		w.integer(true, xdr.Uint64(*v.I64))
	case xdr.ScValTypeScvTimepoint:
		w.integer(false, xdr.Uint64(*v.Timepoint))
	case xdr.ScValTypeScvDuration:
		w.integer(false, xdr.Uint64(*v.Duration))
	case xdr.ScValTypeScvU128:
		w.integer(false, v.U128.Hi, v.U128.Lo)
	case xdr.ScValTypeScvI128:
		w.integer(true, xdr.Uint64(v.I128.Hi), v.I128.Lo)
	case xdr.ScValTypeScvU256:
		w.integer(false, v.U256.HiHi, v.U256.HiLo, v.U256.LoHi, v.U256.LoLo)
	case xdr.ScValTypeScvI256:
		w.integer(true, xdr.Uint64(v.I256.HiHi), v.I256.HiLo, v.I256.LoHi, v.I256.LoLo)
	case xdr.ScValTypeScvBytes:
		w.quote(hex.EncodeToString(*v.Bytes))
	case xdr.ScValTypeScvString, xdr.ScValTypeScvSymbol:
		text, _ := textOf(v)
		w.quote(text)
	case xdr.ScValTypeScvVec:
		w.vector(*v.Vec)
	case xdr.ScValTypeScvMap:
		w.dictionary(*v.Map)
	case xdr.ScValTypeScvAddress:
		address, err := v.Address.String()
		if err != nil {
			w.err = err
		}
		w.quote(address)
	case xdr.ScValTypeScvContractInstance:
		w.instance(v.Instance)
	case xdr.ScValTypeScvLedgerKeyContractInstance:
		w.raw(`{"ledger_key":"contract_instance"}`)
	case xdr.ScValTypeScvLedgerKeyNonce:
		w.out = fmt.Appendf(w.out, `{"nonce":"%d"}`, v.NonceKey.Nonce)
	case xdr.ScValTypeScvExecutableTag:
		w.raw(`{"executable_tag":`)
		w.quote(canonical.Escape([]byte(*v.ExecutableTag)))
		w.raw("}")
	default:
		w.err = fmt.Errorf("unknown ScVal type %d", v.Type)
	}
}

// integer writes 64-bit words, most significant first, as one decimal string.
func (w *scWriter) integer(signed bool, words ...xdr.Uint64) {
	raw := make([]byte, 0, 32)
	for _, word := range words {
		raw = binary.BigEndian.AppendUint64(raw, uint64(word))
	}
	n := new(big.Int).SetBytes(raw)
	if signed && raw[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
	}
	w.quote(n.String())
}

func (w *scWriter) contractError(e *xdr.ScError) {
	var code int64
	if e.ContractCode != nil {
		code = int64(*e.ContractCode)
	} else if e.Code != nil {
		code = int64(*e.Code)
	}
	w.out = fmt.Appendf(w.out, `{"error":{"type":%d,"code":%d}}`, e.Type, code)
}

func (w *scWriter) instance(instance *xdr.ScContractInstance) {
	executable, err := instance.Executable.MarshalBinary()
	if err != nil {
		w.err = err
	}
	w.out = fmt.Appendf(w.out, `{"executable":"%x","storage":`, executable)
	w.dictionary(instance.Storage)
	w.raw("}")
}

func (w *scWriter) list(open, end string, length int, item func(i int)) {
	w.raw(open)
	for i := range length {
		if i > 0 {
			w.raw(",")
		}
		item(i)
	}
	w.raw(end)
}

func (w *scWriter) vector(items *xdr.ScVec) {
	if items == nil {
		w.raw("null")
		return
	}
	w.list("[", "]", len(*items), func(i int) { w.value(&(*items)[i]) })
}

// dictionary writes an object where the keys are distinct texts, as a struct's
// are, and otherwise a list of pairs.
func (w *scWriter) dictionary(pairs *xdr.ScMap) {
	if pairs == nil {
		w.raw("null")
		return
	}
	names := make(map[string]bool, len(*pairs))
	for i := range *pairs {
		if name, ok := textOf(&(*pairs)[i].Key); ok {
			names[name] = true
		}
	}
	open, before, between, after, end := "[", `{"key":`, `,"value":`, "}", "]"
	if len(names) == len(*pairs) {
		open, before, between, after, end = "{", "", ":", "", "}"
	}
	w.list(open, end, len(*pairs), func(i int) {
		w.raw(before)
		w.value(&(*pairs)[i].Key)
		w.raw(between)
		w.value(&(*pairs)[i].Val)
		w.raw(after)
	})
}

func textOf(v *xdr.ScVal) (string, bool) {
	switch {
	case v.Str != nil:
		return canonical.Escape([]byte(*v.Str)), true
	case v.Sym != nil:
		return canonical.Escape([]byte(*v.Sym)), true
	}
	return "", false
}
