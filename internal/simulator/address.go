package simulator

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/stellar/go-stellar-sdk/strkey"
	"github.com/stellar/go-stellar-sdk/xdr"
)

// Native is the network's own asset, the lumen.
const Native = "native"

// Asset names an issued asset as CODE:ISSUER.
func Asset(code, issuer string) string { return code + ":" + issuer }

// Account returns a valid G address, always the same for a name.
func Account(name string) string { return derive(strkey.VersionByteAccountID, "account "+name) }

// Contract returns a valid C address, always the same for a name.
func Contract(name string) string { return derive(strkey.VersionByteContract, "contract "+name) }

// Muxed returns the M address of a G account and an id.
func Muxed(account string, id uint64) string {
	key := strkey.MustDecode(strkey.VersionByteAccountID, account)
	return strkey.MustEncode(strkey.VersionByteMuxedAccount, binary.BigEndian.AppendUint64(key, id))
}

func derive(version strkey.VersionByte, name string) string {
	key := sha256.Sum256([]byte(name))
	return strkey.MustEncode(version, key[:])
}

// A party is an address taken apart. Unless it is muxed, only account is set.
type party struct {
	account string
	muxed   string
	id      uint64
}

func parseParty(address string) party {
	if address == "" || address[0] != 'M' {
		return party{account: address}
	}
	raw := strkey.MustDecode(strkey.VersionByteMuxedAccount, address)
	return party{
		account: strkey.MustEncode(strkey.VersionByteAccountID, raw[:32]),
		muxed:   address,
		id:      binary.BigEndian.Uint64(raw[32:]),
	}
}

// Address returns a G or C address as a contract argument.
func Address(address string) xdr.ScVal {
	var value xdr.ScAddress
	if strkey.IsValidContractAddress(address) {
		id := xdr.ContractId(strkey.MustDecode(strkey.VersionByteContract, address))
		value = xdr.ScAddress{Type: xdr.ScAddressTypeScAddressTypeContract, ContractId: &id}
	} else {
		value = xdr.ScAddress{Type: xdr.ScAddressTypeScAddressTypeAccount, AccountId: xdr.MustAddressPtr(address)}
	}
	return xdr.ScVal{Type: xdr.ScValTypeScvAddress, Address: &value}
}

// I128 returns n as a 128-bit contract argument.
func I128(n int64) xdr.ScVal {
	return xdr.ScVal{Type: xdr.ScValTypeScvI128, I128: &xdr.Int128Parts{Hi: xdr.Int64(n >> 63), Lo: xdr.Uint64(n)}}
}

// U64 returns n as a contract argument.
func U64(n uint64) xdr.ScVal { return xdr.ScVal{Type: xdr.ScValTypeScvU64, U64: new(xdr.Uint64(n))} }

// Bool returns b as a contract argument.
func Bool(b bool) xdr.ScVal { return xdr.ScVal{Type: xdr.ScValTypeScvBool, B: &b} }

// Symbol returns s as a contract argument.
func Symbol(s string) xdr.ScVal {
	return xdr.ScVal{Type: xdr.ScValTypeScvSymbol, Sym: new(xdr.ScSymbol(s))}
}
