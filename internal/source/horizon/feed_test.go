package horizon

import (
	"testing"

	"github.com/tidemark/tidemark/internal/chain"
)

func TestALinkTellsTheLedgerThatNowMeant(t *testing.T) {
	for link, want := range map[string]uint32{
		"http://horizon.example/operations?cursor=339302416383&limit=10&order=asc": 78,
		"/operations?cursor=339302416382":                                          77,
		"/operations?cursor=now":                                                   0,
		"/operations?cursor=-9000000000":                                           0,
		"":                                                                         0,
	} {
		if got := linkedLedger(link); got != want {
			t.Errorf("%q: got %d, want %d", link, got, want)
		}
	}
}

func FuzzLinkedLedger(f *testing.F) {
	f.Add("/operations?cursor=339302416383")
	f.Add("?cursor=9223372036854775807")
	f.Fuzz(func(t *testing.T, link string) {
		if got := linkedLedger(link); chain.LastToken(got) < 0 {
			t.Errorf("%q gave ledger %d, which has no token", link, got)
		}
	})
}
