package horizon

import (
	"bytes"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidemark/tidemark/internal/canonical"
	"github.com/tidemark/tidemark/internal/operation"
)

// payloadOf returns the canonical payload of a record, and nil for an invalid one.
func payloadOf(text string) []byte {
	r, err := readRecord(new(canonical.Parser), jsontext.NewDecoder(strings.NewReader(text), canonical.Lenient...))
	if err != nil || r.invalid != nil {
		return nil
	}
	operation.Normalise(r.payload)
	if r.joined != nil {
		operation.Attach(r.payload, r.token, r.joined)
	}
	return r.payload.Append(nil)
}

// These are a storage format. A change here makes every replay a conflict.
var goldenRecords = map[string][]string{
	`{"id":"4294971393","offer_id":"9007199254740993","type":"manage_sell_offer"}`: {
		`"id":"4294971393","type":"manage_sell_offer","offer_id":"9007199254740993",` +
			`"_links":{"self":{"href":"a"}},"transaction_successful":true`,
		`"id":4294971393,"type":"manage_offer","offer_id":9007199254740993`,
	},
	`{"extend_to":"5","id":"4294971393","type":"extend_footprint_ttl"}`: {
		`"id":"4294971393","type":"extend_footprint_ttl","extend_to":5`,
		`"id":"4294971393","type":"bump_footprint_expiration","ledgers_to_expire":"5"`,
	},
	`{"id":"4294971393","new":{"kept":[null,"",0]},"type":"x"}`: {
		`"id":"4294971393","type":"x","a":null,"b":[],"c":"","new":{"kept":[null,"",0],"d":null,` +
			`"abs_before_epoch":"1"}`,
	},
	`{"changes":[{"destination_muxed_id":"0"}],"from_muxed_id":"7","id":"4294971393","to_muxed":"M","type":"x"}`: {
		`"id":"4294971393","type":"x","to_muxed":"M","from_muxed_id":"7","changes":[{"destination_muxed_id":"0"}]`,
		`"id":"4294971393","type":"x","to_muxed":"M","to_muxed_id":0,"from_muxed_id":7,` +
			`"changes":[{"destination_muxed_id":0}]`,
	},
	`{"id":"4294971393","transaction":{"memo":"a�00�ff","memo_type":"text"},"type":"x"}`: {
		`"id":"4294971393","type":"x","transaction":{"memo_type":"text","memo":"a?","memo_bytes":"YQD/",` +
			`"result_meta_xdr":"AAAA"}`,
	},
	`{"id":"4294971393","transaction":{"memo":"00ff","memo_type":"hash"},"type":"x"}`: {
		`"id":"4294971393","type":"x","transaction":{"memo_type":"hash","memo":"AP8="}`,
	},
	`{"id":"4294971393","transaction":{"merge_amount":"0.0000258"},"type":"account_merge"}`: {
		`"id":"4294971393","type":"account_merge","transaction":{"memo_type":"none",` +
			`"result_xdr":"AAAAAAAAAGQAAAAAAAAAAQAAAAAAAAAIAAAAAAAAAAAAAAECAAAAAA=="}`,
	},
}

func TestGoldenPayloads(t *testing.T) {
	for want, records := range goldenRecords {
		for _, fields := range records {
			if got := payloadOf(`{"paging_token":"4294971393",` + fields + `}`); string(got) != want {
				t.Errorf("%s\n got %s\nwant %s", fields, got, want)
			}
		}
	}
}

func FuzzRecord(f *testing.F) {
	for _, records := range goldenRecords {
		f.Add(`{"paging_token":"4294971393",` + records[0] + `}`)
	}
	f.Fuzz(func(t *testing.T, text string) {
		payload := payloadOf(text)
		if payload == nil {
			return
		}
		stored, err := new(canonical.Parser).ParseStored(payload)
		if err != nil || !bytes.Equal(stored.Append(nil), payload) || stored.Get("id").Kind() != canonical.String {
			t.Errorf("%q gave %q, which is not canonical: %v", text, payload, err)
		}
	})
}
