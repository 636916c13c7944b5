package main

import (
	"strings"
	"testing"
)

func TestABadValueIsBlamedOnWhereItCameFrom(t *testing.T) {
	b := newFixture(t, 0)
	inFile := func(text string) string { return "run --config " + writeFile(b, "# A comment.\n"+text) }
	for line, want := range map[string]string{
		inFile("log_level: info."):                               "log_level (line 2 of ",
		inFile("log_format: xml"):                                "log_format (line 2 of ",
		inFile("schema: a.b"):                                    "schema (line 2 of ",
		inFile("network: mainnet"):                               "line 2: network: takes",
		inFile("streams:\n- name: a\n  concurrency: 99"):         "line 4: streams[0].concurrency",
		inFile("tokens:\n- {name: a, role: admin}"):              "line 3: tokens[0].token",
		"TIDEMARK_LISTEN= " + inFile("listen: 9470"):             "listen (line 2 of ",
		"TIDEMARK_DATABASE_URL= " + inFile("database_url: db"):   "database_url (line 2 of ",
		"TIDEMARK_LOG_LEVEL=loud run":                            "TIDEMARK_LOG_LEVEL takes",
		"TIDEMARK_LOG_LEVEL_FILE=" + writeFile(b, "x") + " run":  "TIDEMARK_LOG_LEVEL_FILE takes",
		"TIDEMARK_HORIZON_URL=host run":                          "TIDEMARK_HORIZON_URL takes",
		"TIDEMARK_NETWORK=mainnet " + inFile("network: testnet"): "TIDEMARK_NETWORK takes",
		"TIDEMARK_STREAM=a/b run":                                "TIDEMARK_STREAM takes",
		"TIDEMARK_CONFIG=/nowhere run":                           "TIDEMARK_CONFIG /nowhere",
		"TIDEMARK_SHAPE=round simulate":                          "TIDEMARK_SHAPE takes",
	} {
		if p := run(b, exitUsage, line, want); strings.Contains(p.Log(), "--") {
			t.Errorf("tidemark %s blames a flag: %s", line, p.Log())
		}
	}
}

func TestAMistypedCommandGetsOneSuggestion(t *testing.T) {
	b := newFixture(t, 0)
	for line, want := range map[string]string{
		"stauts":                   "did you mean `tidemark status`?",
		"re --reason x":            "did you mean `tidemark re",
		"quarantine repaly --all":  "did you mean `tidemark quarantine replay`?",
		"config chekc":             "did you mean `tidemark config check`?",
		"frobnicate":               "see `tidemark --help`",
		"run postgres://u:pw@host": "an argument has no flag",
	} {
		if p := run(b, exitUsage, line, want); strings.Count(p.Log(), "\n") != 1 {
			t.Errorf("tidemark %s says more than a line:\n%s", line, p.Log())
		}
	}
}
