package simulator_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/simulator"
)

func faulty(t *testing.T, fault simulator.Fault) host {
	return serve(t, payments(4), simulator.Options{Fault: func(*http.Request) simulator.Fault { return fault }})
}

func TestFaultsThatReplaceTheAnswer(t *testing.T) {
	for fault, want := range map[simulator.Fault]string{
		{}:                                  "200 application/hal+json",
		simulator.HTML():                    "200 text/html",
		simulator.Throttle(0):               "429 application/problem+json",
		simulator.Throttle(3 * time.Second): "429 application/problem+json 3",
		simulator.Status(500):               "500 application/problem+json",
		simulator.Status(502):               "502 text/plain",
		simulator.AtCapacity():              "503 text/plain",
		simulator.ErrorFrame(1):             "503 application/problem+json",
		simulator.Hang(time.Millisecond):    "504 application/problem+json",
	} {
		response := faulty(t, fault).open("/operations")
		media, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
		equal(
			t,
			"answer",
			strings.TrimSpace(fmt.Sprintln(response.StatusCode, media, response.Header.Get("Retry-After"))),
			want,
		)
	}
}

func TestFaultsThatDropTheConnection(t *testing.T) {
	for _, c := range []struct {
		fault   simulator.Fault
		headers []string
		bytes   int
	}{
		{simulator.Cut(100), nil, 100},
		{simulator.Cut(100), asStream, 100},
		{simulator.Cut(0), nil, 0},
		{simulator.Silence(time.Millisecond), asStream, len("retry: 1000\nevent: open\ndata: \"hello\"\n\n")},
	} {
		body, err := io.ReadAll(faulty(t, c.fault).open("/operations", c.headers...).Body)
		equal(t, "bytes", len(body), c.bytes)
		equal(t, "error", err, io.ErrUnexpectedEOF)
	}
}

func TestFaultsThatShortenTheAnswer(t *testing.T) {
	equal(
		t,
		"error frame",
		frames(t, faulty(t, simulator.ErrorFrame(2)).open("/operations", asStream...)),
		"open 2 3 error",
	)
	equal(t, "lagging", faulty(t, simulator.Lagging(2)).ledgersOn("/operations"), []int64{2})
	equal(t, "lagging past the start", faulty(t, simulator.Lagging(9)).ledgersOn("/operations"), nil)
}

func TestRandomFaultsRepeatAndKeepToTheirProbability(t *testing.T) {
	first, second := simulator.RandomFaults(7, 0.25), simulator.RandomFaults(7, 0.25)
	faults := 0
	for range 1000 {
		fault := first(nil)
		equal(t, "the same seed", second(nil), fault)
		if fault != (simulator.Fault{}) {
			faults++
		}
	}
	if faults < 200 || faults > 300 {
		t.Errorf("%d faults in 1000 requests, want about 250", faults)
	}
}
