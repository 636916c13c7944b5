package watchfile_test

import (
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/keypair"
	"github.com/stellar/go-stellar-sdk/strkey"
	"golang.org/x/text/encoding/unicode"

	"github.com/tidemark/tidemark/internal/app/watchfile"
	"github.com/tidemark/tidemark/internal/simulator"
)

var (
	g, c, m = simulator.Account("g"), simulator.Contract("c"), simulator.Muxed(simulator.Account("m"), 7)
	seed    = keypair.Root("a test").Seed()

	// spell fills in the addresses, sound and damaged, that the cases name.
	spell = strings.NewReplacer(
		"$G", g, "$C", c, "$M", m, "$g", strings.ToLower(g), "$OTHER", simulator.Account("other"),
		"$TYPO", g[:20]+g[21:22]+g[20:21]+g[22:], "$HEADLESS", g[1:], "$ELIDED", g[:6]+"…"+g[50:],
		"$SEED", seed, "$seed", strings.ToLower(seed), "$BADSEED", seed[:55], "$HASH", "ca"+strings.Repeat("fe", 31),
	).Replace
)

// Each of these holds $G, $C and $M.
var saved = map[string]struct{ text, column string }{
	"a list":                {text: "$G\n$C\n$M"},
	"Windows":               {text: "\ufeff$G\r\n$C\r\n$M\r\n"},
	"an old Mac":            {text: "$G\r$C\r$M\r"},
	"spaces and lower case": {text: "\n  $g \n\n\u00a0$C\u200b\n\t$M\n"},
	"comments and remarks":  {text: "# since May\n$G hot wallet\n#$OTHER\n$C # the vault\n$M\n"},
	"semicolons and a title": {text: "Watched wallets;;\n;;\nName;Adresse;Saldo\n" +
		"M\xfcller, Z.;$G;1,5\n;;\nb;$C;2\nc;$M;3\n"},
	"tabs":                  {text: "address\tnote\n$G\ta, b\n$C\t\n$M\n"},
	"quotes":                {text: "\"name\",\"address\"\n\"a \"\"b\"\"\nc\",\"$G\"\nx, \"$C\"\ny,=\"$M\"\n"},
	"Markdown":              {text: "| name | address |\n|---|---|\n| a | $G |\n| b | $C |\n| c | $M |\n"},
	"a header on each page": {text: "id,address\n1,$G\nid,address\n2,$C\n3,$M\nTotal,\n"},
	"hashes and long names": {text: "MasterAccountIdentifier,hash,mail\n" +
		"$G,$HASH,gamesandmarketingdepartment@example.com\n$C\n$M\n"},
	"a column by its heading":   {"from,Deposit address (G)\n$OTHER,$G\n$OTHER,$C\n,$M\n", "deposit address (g)"},
	"a column by its number":    {"from,to\n$OTHER,$G\n$OTHER,$C\n$OTHER,$M\n", "2"},
	"a first column named by #": {"#,from,to\n1,$OTHER,$G\n2,,$C\n3,,$M\n", "to"},
}

func TestReadFileTakesFilesAsPeopleSaveThem(t *testing.T) {
	read := func(name, text, column string) {
		if got, err := watchfile.Read(strings.NewReader(text), column); err != nil ||
			!slices.Equal(got, []string{g, c, m}) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	for name, file := range saved {
		read(name, spell(file.text), file.column)
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(spell(saved["tabs"].text))
	read("UTF-16", wide, "")
}

var refused = []struct{ text, column, want string }{
	{"$C\n\n$TYPO\n", "", "line 3: " + `"` + spell("$TYPO") + `" is no G, C or M address`},
	{"$TYPO\n$C\n", "", "line 1"},
	{"$HEADLESS\n$C\n", "", "line 1: an address there is damaged"},
	{"name,Konto\na,$ELIDED\nb,$C\n", "", "line 2: an address there is damaged"},
	{"name,address\na,<b>$G</b>\nb,$C\n", "", "line 2: an address there is damaged"},
	{"name,address\na,to follow\nb,$C\n", "", "line 2: that is no G, C or M address"},
	{"name,Konto\na,to follow\nb,$C\n", "konto", "line 2"},
	{"$G,a\n#N/A,b\n", "", "line 2"},
	{"$G $C\n", "", "line 1"},
	{"$G $HEADLESS\n", "", "line 1"},
	{"from,to\n$G,$C\n", "", "line 2: columns 1 and 2 both hold addresses"},
	{"to,to\n$G,$C\n", "to", "line 1: columns 1 and 2 have the same heading"},
	{"from,to\n$G,$C\n", "wallet", `no column is headed "wallet"`},
	{"$G,\"open\n$C,b\n", "", "line 1: a quote is opened"},
	{"address,secret\n$G,$SEED\n", "", "line 2: that is a secret seed"},
	{"$G\n# $seed\n", "", "line 2: that is a secret seed"},
	{"$G\n$BADSEED\n", "", "line 2: that is a secret seed"},
	{"$G\nCold: $BADSEED\n", "", "line 2"},
	{"PK\x03\x04\x00", "", "save it as CSV"},
	{"address\n", "", "holds no G, C or M address"},
}

func TestReadFileNamesTheLineAndImportsNothing(t *testing.T) {
	for _, file := range refused {
		got, err := watchfile.Read(strings.NewReader(spell(file.text)), file.column)
		if got != nil || err == nil || !strings.Contains(err.Error(), file.want) ||
			strings.Contains(strings.ToUpper(err.Error()), seed[:12]) {
			t.Errorf("%q: got %q, %v; want %s", file.text, got, err, file.want)
		}
	}
}

// A file is refused without its secrets, or gives only addresses that it holds
// and leaves out none that stands alone on a line.
func FuzzReadFile(f *testing.F) {
	for _, file := range saved {
		f.Add(file.text)
	}
	for _, file := range refused {
		f.Add(file.text)
	}
	lineEnd := regexp.MustCompile("[\r\n]")
	f.Fuzz(func(t *testing.T, template string) {
		text := spell(template)
		if strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") {
			return // UTF-16, in which the bytes below mean something else
		}
		got, err := watchfile.Read(strings.NewReader(text), "")
		if err != nil {
			if got != nil || strings.Contains(strings.ToUpper(err.Error()), seed) {
				t.Fatalf("got %q with %v", got, err)
			}
			return
		}
		if strings.Contains(text, seed) {
			t.Fatal("a file with a seed was taken")
		}
		for _, address := range got {
			if _, _, err := strkey.DecodeAny(address); err != nil || !strings.Contains(strings.ToUpper(text), address) {
				t.Fatalf("%s is not in the file, or no address: %v", address, err)
			}
		}
		for _, line := range lineEnd.Split(text, -1) {
			if slices.Contains([]string{g, c, m}, line) && !slices.Contains(got, line) {
				t.Fatalf("%s was skipped", line)
			}
		}
	})
}

func BenchmarkReadAMillionAddresses(b *testing.B) {
	const million = 1_000_000
	var file strings.Builder
	file.WriteString("customer,address,opened\n")
	for i := range uint64(million) {
		key := binary.LittleEndian.AppendUint64(nil, i*0x9e3779b97f4a7c15)
		fmt.Fprintf(&file, "customer %d,%s,2026-01-01\n", i,
			strkey.MustEncode(strkey.VersionByteAccountID, slices.Repeat(key, 4)))
	}
	for b.Loop() {
		if got, err := watchfile.Read(strings.NewReader(file.String()), ""); len(got) != million {
			b.Fatal(len(got), err)
		}
	}
}
