package main

import (
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/tidemark/tidemark/internal/simulator"
	"github.com/tidemark/tidemark/internal/test/testbed"
)

// pageWallet is the account that the pages watch.
const pageWallet = "GDK36SR7ZTTRPMBYRPGCOSPLYFEK3GLJWI7UL3Q3MBP5LB3YK5VMI6ET"

// follow takes the commands, YAML and SQL between two headings of a page in
// order, with the fixture's Horizon and database in place of the real ones. Each
// `tidemark run` sees one payment to the wallet, and is then stopped.
func follow(b *testbed.Fixture, path, from, to string) {
	page, err := os.ReadFile(path)
	b.Must(err)
	_, section, _ := strings.Cut(string(page), "\n## "+from)
	section, _, _ = strings.Cut(section, "\n## "+to)

	config := writeFile(b, "")
	local := strings.NewReplacer("postgres://app@localhost/app", b.DatabaseURL, "tidemark.yaml", config)
	environment := "TIDEMARK_HORIZON_URL=" + b.HorizonURL
	for _, block := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(section, -1) {
		switch language, text := block[1], block[2]; language {
		case "sql":
			b.Exec(text)
		case "yaml":
			b.Must(os.WriteFile(config, []byte(text), 0o600))
		default:
			for line := range strings.Lines(local.Replace(text)) {
				switch program, args, _ := strings.Cut(line, " "); {
				case program == "export":
					environment += " " + args
				case program == "tidemark" && strings.HasPrefix(args, "run"):
					runForOnePayment(b, environment+" "+args)
				case program == "tidemark":
					run(b, exitDone, environment+" "+args)
				case program != "go":
					b.Fatalf("the test cannot follow %s", line)
				}
			}
		}
	}
}

func runForOnePayment(b *testbed.Fixture, line string) {
	p := b.Spawn(strings.Fields(line)...)
	awaitLedger := func(txs ...simulator.Tx) {
		b.Chain.Close(txs...)
		b.Await("the stream to read it", func() (reached bool) {
			if p.Exited() {
				b.Fatalf("tidemark %s exited %d", line, p.Code())
			}
			const query = `select ledger >= $1 from tidemark.horizon_cursors`
			return b.Pool.QueryRow(b.Context(), query, b.Chain.Latest()).Scan(&reached) == nil && reached
		})
	}
	awaitLedger()
	payment := simulator.Payment(pageWallet, simulator.Native, "5")
	awaitLedger(simulator.Tx{Memo: simulator.IDMemo(1001), Ops: []simulator.Op{payment}})
	if b.Must(p.Process.Signal(syscall.SIGTERM)); p.Code() != exitDone {
		b.Fatalf("tidemark %s exited %d", line, p.Code())
	}
}

func TestTheREADMECanBeFollowed(t *testing.T) {
	b := newFixture(t, 3)
	follow(b, "../../README.md", "Use it", "Speed")
	b.WantRows(`select to_account from tidemark.transfers`, pageWallet, pageWallet)
	b.WantRows(`select customer, asset, amount from credits`, "1|native|5.0000000")
}

func TestGettingStartedCanBeFollowed(t *testing.T) {
	b := newFixture(t, 3)
	follow(b, "../../docs/getting-started.md", "Follow the test network", "Next")
	b.WantRows(`select to_account from tidemark.transfers`, pageWallet, pageWallet)
}
