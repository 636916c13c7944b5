package simulator

import (
	"regexp"
	"strings"
)

// A Dialect is a version of Horizon's JSON format. Each older one combines the differences of several releases.
type Dialect int

const (
	// CurrentDialect is Horizon 28's.
	CurrentDialect Dialect = iota

	// OldDialect has the same facts in an older form: former names of types and fields, 64-bit ids as numbers, [] for
	// no balance changes, no abs_before_epoch, no result_meta_xdr, and links to another host.
	OldDialect

	// PreMuxedDialect is OldDialect without an operation's muxed fields, destination_muxed_id included. It has less:
	// a reader cannot learn a leg's ToMuxedID from it.
	PreMuxedDialect
)

var formerTypes = map[string]string{
	`"path_payment_strict_receive"`: `"path_payment"`,
	`"manage_sell_offer"`:           `"manage_offer"`,
	`"create_passive_sell_offer"`:   `"create_passive_offer"`,
	`"extend_footprint_ttl"`:        `"bump_footprint_expiration"`,
}

var (
	predicateEpoch     = regexp.MustCompile(`,\s*"abs_before_epoch": "\d+"`)
	destinationMuxedID = regexp.MustCompile(`,\s*"destination_muxed_id": "\d+"`)
)

// translate rewrites an operation's record from the current dialect into d.
func (d Dialect) translate(record *object) {
	if d == CurrentDialect {
		return
	}
	for i := range *record {
		switch m := &(*record)[i]; {
		case m.name == "type" && formerTypes[m.value] != "":
			m.value = formerTypes[m.value]
		case m.name == "extend_to":
			m.name = "ledgers_to_expire"
		case m.name == "claimants":
			m.value = predicateEpoch.ReplaceAllString(m.value, "")
		case m.name == "asset_balance_changes" && m.value == "null":
			m.value = "[]"
		case d == PreMuxedDialect && m.name == "asset_balance_changes":
			m.value = destinationMuxedID.ReplaceAllString(m.value, "")
		case d == PreMuxedDialect && strings.Contains(m.name, "_muxed"):
			m.value = ""
		case m.name == "offer_id" || strings.HasSuffix(m.name, "_muxed_id"):
			m.value = strings.Trim(m.value, `"`)
		}
	}
}
