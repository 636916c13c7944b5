package simulator

import (
	"encoding/binary"

	"github.com/stellar/go-stellar-sdk/protocols/horizon/operations"
	"github.com/stellar/go-stellar-sdk/xdr"
)

// kinds names the operation types of the present protocol.
var kinds = operations.TypeNames

func typeName(kind xdr.OperationType) string {
	if name, known := kinds[kind]; known {
		return name
	}
	return "unknown"
}

// appendResult appends a transaction's xdr.TransactionResult. It is encoded by hand, which is many times faster than
// building the SDK's tree of pointers.
func appendResult(out []byte, tx Tx, innerHash []byte) []byte {
	code, outerCode := xdr.TransactionResultCodeTxSuccess, xdr.TransactionResultCodeTxFeeBumpInnerSuccess
	if tx.Failed {
		code, outerCode = xdr.TransactionResultCodeTxFailed, xdr.TransactionResultCodeTxFeeBumpInnerFailed
	}
	const noExtension = 0

	out = binary.BigEndian.AppendUint64(out, fee(tx))
	if tx.FeeBump {
		out = append(appendWords(out, int32(outerCode)), innerHash...)
		out = binary.BigEndian.AppendUint64(out, 0) // the inner transaction pays nothing
	}
	out = appendWords(out, int32(code), int32(len(tx.Ops)))
	for _, op := range tx.Ops {
		out = appendOperationResult(out, op, tx.Failed)
	}
	if tx.FeeBump {
		out = appendWords(out, noExtension)
	}
	return appendWords(out, noExtension)
}

func appendOperationResult(out []byte, op Op, failed bool) []byte {
	const succeeded, malformed = 0, -1 // the same codes for every type

	kind := op.kind
	if _, known := kinds[kind]; !known {
		kind = xdr.OperationTypeBumpSequence // stands in, so that the results of its neighbours can be decoded
	}
	out = appendWords(out, int32(xdr.OperationResultCodeOpInner), int32(kind))
	if failed {
		return appendWords(out, malformed)
	}
	out = appendWords(out, succeeded)
	if kind == xdr.OperationTypeAccountMerge {
		return binary.BigEndian.AppendUint64(out, uint64(op.merged))
	}
	return append(out, make([]byte, blankResultSize(kind))...)
}

// blankResultSize is the length of a type's successful result when all its bytes are zero.
func blankResultSize(kind xdr.OperationType) int {
	switch kind {
	case xdr.OperationTypePathPaymentStrictReceive, xdr.OperationTypePathPaymentStrictSend:
		return 52
	case xdr.OperationTypeManageSellOffer, xdr.OperationTypeManageBuyOffer, xdr.OperationTypeCreatePassiveSellOffer:
		return 84
	case xdr.OperationTypeCreateClaimableBalance:
		return 36
	case xdr.OperationTypeInvokeHostFunction:
		return 32
	default:
		return 0
	}
}

func appendWords(out []byte, words ...int32) []byte {
	for _, word := range words {
		out = binary.BigEndian.AppendUint32(out, uint32(word))
	}
	return out
}

const baseFee = 100

func fee(tx Tx) uint64 {
	if tx.FeeBump {
		return baseFee * uint64(len(tx.Ops)+1)
	}
	return baseFee * uint64(len(tx.Ops))
}
