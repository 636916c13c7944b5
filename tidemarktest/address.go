package tidemarktest

import "github.com/tidemark/tidemark/internal/simulator"

// Native is the network's own asset, the lumen.
const Native = "native"

// Asset returns the name of an issued asset, CODE:ISSUER. The issuer is a G address.
func Asset(code, issuer string) string { return simulator.Asset(code, issuer) }

// Account returns a valid G address. The same name always gives the same address.
func Account(name string) string { return simulator.Account(name) }

// Muxed returns the M address that combines a G address with an id.
func Muxed(account string, id uint64) string { return simulator.Muxed(account, id) }

// Contract returns a valid C address. The same name always gives the same address.
func Contract(name string) string { return simulator.Contract(name) }
