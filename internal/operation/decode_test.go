package operation_test

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/tidemark/tidemark/internal/canonical"
	"github.com/tidemark/tidemark/internal/operation"
	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/projection"
)

func decode(fields string) (*projection.Event, error) {
	const common = `{"source_account":"G","transaction_hash":"h","created_at":"2026-01-01T00:00:00Z",`
	payload, err := new(canonical.Parser).Parse([]byte(common + fields + `}`))
	if err != nil {
		return nil, err
	}
	e := &projection.Event{Event: ledger.Event{Type: payload.Get("type").Text()}}
	if err := operation.Decode(e, payload); err != nil {
		return e, err
	}
	return e, operation.DecodeTransaction(e, payload)
}

func callWith(t testing.TB, args ...xdr.ScVal) string {
	var parameters []string
	for _, v := range append([]xdr.ScVal{simulator.Address(simulator.Contract("c")), simulator.Symbol("f")}, args...) {
		encoded, err := xdr.MarshalBase64(v)
		if err != nil {
			t.Fatal(err)
		}
		parameters = append(parameters, `{"value":"`+encoded+`"}`)
	}
	return `"type":"invoke_host_function","type_i":24,` +
		`"function":"HostFunctionTypeHostFunctionTypeInvokeContract","parameters":[` +
		strings.Join(parameters, ",") + `]`
}

func everyKind(t testing.TB) (values []xdr.ScVal, want []string) {
	const top = math.MaxUint64
	one, name, account := simulator.U64(1), simulator.Symbol("a"), simulator.Account("a")
	muxed := xdr.MuxedEd25519Account{Id: 7, Ed25519: *xdr.MustAddress(account).Ed25519}
	sameText := xdr.ScVal{Type: xdr.ScValTypeScvString, Str: new(xdr.ScString("a"))}
	for _, c := range []struct {
		kind  xdr.ScValType
		value any // the union's arm
		want  string
	}{
		{xdr.ScValTypeScvBool, true, `bool true`},
		{xdr.ScValTypeScvVoid, nil, `void null`},
		{xdr.ScValTypeScvError, xdr.ScError{ContractCode: new(xdr.Uint32(9))}, `error {"error":{"type":0,"code":9}}`},
		{xdr.ScValTypeScvError, xdr.ScError{Type: xdr.ScErrorTypeSceAuth, Code: new(xdr.ScErrorCode(2))},
			`error {"error":{"type":9,"code":2}}`},
		{xdr.ScValTypeScvU32, xdr.Uint32(math.MaxUint32), `u32 4294967295`},
		{xdr.ScValTypeScvI32, xdr.Int32(-5), `i32 -5`},
		{xdr.ScValTypeScvU64, xdr.Uint64(top), `u64 "18446744073709551615"`},
		{xdr.ScValTypeScvI64, xdr.Int64(math.MinInt64), `i64 "-9223372036854775808"`},
		{xdr.ScValTypeScvTimepoint, xdr.TimePoint(top), `timepoint "18446744073709551615"`},
		{xdr.ScValTypeScvDuration, xdr.Duration(0), `duration "0"`},
		{xdr.ScValTypeScvU128, xdr.UInt128Parts{Hi: top, Lo: top}, `u128 "340282366920938463463374607431768211455"`},
		{xdr.ScValTypeScvI128, xdr.Int128Parts{Hi: -1, Lo: top - 1}, `i128 "-2"`},
		{xdr.ScValTypeScvU256, xdr.UInt256Parts{HiHi: 1 << 63},
			`u256 "57896044618658097711785492504343953926634992332820282019728792003956564819968"`},
		{xdr.ScValTypeScvI256, xdr.Int256Parts{HiHi: math.MinInt64},
			`i256 "-57896044618658097711785492504343953926634992332820282019728792003956564819968"`},
		{xdr.ScValTypeScvBytes, xdr.ScBytes{0, 0xff}, `bytes "00ff"`},
		{xdr.ScValTypeScvString, xdr.ScString("a\x00\xff\"é"), `string "a�00�ff\"é"`},
		{xdr.ScValTypeScvSymbol, xdr.ScSymbol("a"), `symbol "a"`},
		{xdr.ScValTypeScvVec, &xdr.ScVec{one, name}, `vec ["1","a"]`},
		{xdr.ScValTypeScvVec, (*xdr.ScVec)(nil), `vec null`},
		{xdr.ScValTypeScvMap, &xdr.ScMap{{Key: name, Val: one}}, `map {"a":"1"}`},
		{xdr.ScValTypeScvMap, &xdr.ScMap{{Key: one, Val: name}}, `map [{"key":"1","value":"a"}]`},
		{xdr.ScValTypeScvMap, &xdr.ScMap{{Key: name, Val: one}, {Key: sameText, Val: name}},
			`map [{"key":"a","value":"1"},{"key":"a","value":"a"}]`},
		{xdr.ScValTypeScvAddress, *simulator.Address(account).Address, `address "` + account + `"`},
		{xdr.ScValTypeScvAddress, xdr.ScAddress{Type: xdr.ScAddressTypeScAddressTypeMuxedAccount, MuxedAccount: &muxed},
			`address "` + simulator.Muxed(account, 7) + `"`},
		{xdr.ScValTypeScvContractInstance, xdr.ScContractInstance{Executable: xdr.ContractExecutable{Type: 1}},
			`contract_instance {"executable":"00000001","storage":null}`},
		{xdr.ScValTypeScvLedgerKeyContractInstance, nil,
			`ledger_key_contract_instance {"ledger_key":"contract_instance"}`},
		{xdr.ScValTypeScvLedgerKeyNonce, xdr.ScNonceKey{Nonce: -3}, `ledger_key_nonce {"nonce":"-3"}`},
		{xdr.ScValTypeScvExecutableTag, xdr.ScString("v1"), `executable_tag {"executable_tag":"v1"}`},
	} {
		v, err := xdr.NewScVal(c.kind, c.value)
		if err != nil {
			t.Fatal(err)
		}
		values, want = append(values, v), append(want, c.want)
	}
	return values, want
}

func TestEveryKindOfScValIsPlainJSON(t *testing.T) {
	values, want := everyKind(t)
	e, err := decode(callWith(t, values...))
	if err != nil {
		t.Fatal(err)
	}
	for i, arg := range e.Call.Args {
		if got := arg.Type + " " + string(arg.JSON); got != want[i] {
			t.Errorf("got %s, want %s", got, want[i])
		}
	}
	if len(e.Call.Args) != len(want) || xdr.ScValType(0).ValidEnum(int32(len(operation.ArgTypes))) {
		t.Error("an argument was dropped, or the SDK has a kind of ScVal that ArgTypes lacks")
	}
	if xdr.OperationType(0).ValidEnum(int32(len(operation.Types))) {
		t.Error("the SDK has an operation type that OperationTypes lacks")
	}
}

func TestAmountsAreExactOrUndecodable(t *testing.T) {
	for amount, want := range map[string]string{
		`"100.0"`: "100.0000000 1000000000", `"0.0000001"`: "0.0000001 1", `7`: "7.0000000 70000000",
		`"17014118346046923173168730371588.4105727"`: "17014118346046923173168730371588.4105727 " +
			"170141183460469231731687303715884105727",
		`"-1.0"`: "", `"1.00000001"`: "", `"1e3"`: "", `".5"`: "", `"1,5"`: "", `"١"`: "", `true`: "", `{}`: "",
	} {
		e, err := decode(`"type":"clawback","type_i":19,"from":"G","asset_type":"native","amount":` + amount)
		got := ""
		if err == nil {
			got = fmt.Sprint(e.Transfers[0].Amount, " ", e.Transfers[0].Amount.Stroops())
		}
		if got != want {
			t.Errorf("%s: got %q, %v, want %q", amount, got, err, want)
		}
	}
}

func FuzzDecodeOperation(f *testing.F) {
	values, _ := everyKind(f)
	for _, v := range values {
		raw, _ := v.MarshalBinary()
		f.Add(
			`"asset_balance_changes":[{"type":"mint","to":"G","amount":"1.5","asset_type":"native",`+
				`"destination_muxed_id":"7"}],`+
				`"transaction":{"memo_type":"hash","memo":"00"}`,
			raw,
		)
	}
	call := strings.TrimSuffix(callWith(f), "]")
	f.Fuzz(func(t *testing.T, fields string, arg []byte) {
		encoded, _ := json.Marshal(arg)
		e, err := decode(fields + "," + call + `,{"value":` + string(encoded) + `}]`)
		if err != nil {
			return
		}
		if args := e.Call.ArgsJSON(); !args.IsValid() ||
			strings.Contains(strings.ReplaceAll(string(args), `\\`, ""), `\u0000`) {
			t.Errorf("jsonb cannot hold %s", args)
		}
		for _, transfer := range e.Transfers {
			if stroops := transfer.Amount.Stroops(); stroops == nil || stroops.Sign() < 0 ||
				strings.Trim(transfer.ToMuxedID, "0123456789") != "" {
				t.Errorf("numeric cannot hold %+v", transfer)
			}
		}
	})
}
