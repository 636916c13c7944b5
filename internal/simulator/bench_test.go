package simulator_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"

	"github.com/tidemark/tidemark/internal/simulator"
)

func BenchmarkGrow(b *testing.B) {
	chain := simulator.NewChain(simulator.ChainOptions{Shape: simulator.Mainnet})
	for b.Loop() {
		chain.Grow(1)
	}
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(chain.Count())/b.Elapsed().Seconds(), "operations/s")
	b.ReportMetric(float64(memory.HeapAlloc)/float64(chain.Count()), "heap-B/operation")
}

// A counter is a client without a socket.
type counter struct {
	http.ResponseWriter
	bytes int
}

func (c *counter) Write(p []byte) (int, error) {
	c.bytes += len(p)
	return len(p), nil
}

func BenchmarkPage(b *testing.B) {
	const ledgers, limit = 100, 200
	chain := grown(1, simulator.Mainnet, ledgers+5)
	for _, collection := range []string{"operations", "transactions"} {
		for _, gzip := range []bool{false, true} {
			b.Run(fmt.Sprint(collection, "/gzip=", gzip), func(b *testing.B) {
				server := simulator.NewServer(chain, simulator.Options{Gzip: gzip})
				client := &counter{ResponseWriter: httptest.NewRecorder()}
				request := httptest.NewRequest(http.MethodGet, "/"+collection, nil)
				request.Header.Set("Accept-Encoding", "gzip")
				for i := int64(0); b.Loop(); i++ {
					request.URL.RawQuery = fmt.Sprint("limit=", limit, "&cursor=", token(2+i%ledgers, 0, 0))
					server.ServeHTTP(client, request)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*limit), "ns/record")
				b.ReportMetric(float64(client.bytes)/float64(b.N*limit), "B/record")
			})
		}
	}
}
