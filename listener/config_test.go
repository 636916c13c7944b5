package listener

import "testing"

func TestThePushedStreamHasNoEndpointOnANamedNetwork(t *testing.T) {
	l, err := New(nil, Config{Network: Testnet, Streams: []Stream{{Name: "a"}}})
	if err != nil {
		t.Fatal(err)
	}
	if horizon, pushed := l.streams.All[0], l.streams.All[1]; len(horizon.Sources) != 1 || len(pushed.Sources) != 0 {
		t.Errorf("the streams have %d and %d endpoints, want 1 and 0", len(horizon.Sources), len(pushed.Sources))
	}
}
