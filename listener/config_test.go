package listener

import "testing"

func TestThePushedStreamHasNoEndpointOnANamedNetwork(t *testing.T) {
	l, err := New(nil, Config{Network: Testnet, Streams: []Stream{{Name: "a"}}})
	if err != nil {
		t.Fatal(err)
	}
	if horizon, pushed := l.streams[0], l.streams[1]; len(horizon.hosts) != 1 || len(pushed.hosts) != 0 {
		t.Errorf("the streams have %d and %d endpoints, want 1 and 0", len(horizon.hosts), len(pushed.hosts))
	}
}
