package api_test

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/tidemark/tidemark/internal/app/access"
	"github.com/tidemark/tidemark/internal/app/api"
)

func TestEveryRouteNeedsATokenWithItsRole(t *testing.T) {
	s := newServer(t)
	keyless := *s
	keyless.url = s.Serve(api.New(s.listener, new(access.Keyring), zerolog.Nop()))
	for _, route := range api.Routes {
		path := strings.Replace(route.Path, "{id}", "1", 1)
		if !strings.HasPrefix(path, "/api/") {
			s.send("", route.Method, path, nil).want(http.StatusOK)
			continue
		}
		body := func() *strings.Reader { return strings.NewReader(event("c", 1)) }
		for _, stranger := range []string{"", "nobody"} {
			s.send(stranger, route.Method, path, body()).want(http.StatusUnauthorized)
			keyless.send(stranger, route.Method, path, body()).want(http.StatusUnauthorized)
		}
		for name, role := range bearers {
			if !slices.Contains(route.Roles, role) {
				s.send(name, route.Method, path, body()).want(http.StatusForbidden, string(route.Roles[0]))
			}
		}
	}
	s.WantRows(`select (select count(*) from tidemark.horizon_events), (select count(*) from tidemark.event_rejections),
		(select count(*) from tidemark.audit_log)`, "0|0|0")
}

func TestOnlyTheBearerSchemeCarriesAToken(t *testing.T) {
	s := newServer(t)
	const token = "day-shift" + tokenAffix
	for header, want := range map[string]int{
		"Bearer " + token: 200, "bearer  " + token: 200,
		token: 401, "Basic " + token: 401, "Bearer": 401, "Bearer " + token[:20]: 401,
	} {
		request := httptest.NewRequest("GET", "/api/v1/status?access_token="+token, nil)
		recorder := httptest.NewRecorder()
		request.Header.Set("Authorization", header)
		if s.handler.ServeHTTP(recorder, request); recorder.Code != want {
			t.Errorf("%q got %d, want %d", header, recorder.Code, want)
		}
	}
}

func TestServeSpeaksOnlyTLSWithACertificate(t *testing.T) {
	s := newServer(t)
	lender := httptest.NewTLSServer(nil) // of a certificate for loopback, and a client that trusts it
	defer lender.Close()
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	s.Must(err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	served := make(chan error, 1)
	certificate := func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &lender.TLS.Certificates[0], nil }
	go func() { served <- api.Serve(ctx, socket, s.handler, certificate, zerolog.Nop()) }()

	for scheme, want := range map[string]int{"https": http.StatusOK, "http": http.StatusBadRequest} {
		response, err := lender.Client().Get(scheme + "://" + socket.Addr().String() + "/healthz")
		s.Must(err)
		s.Must(response.Body.Close())
		if response.StatusCode != want {
			t.Errorf("%s got %d, want %d", scheme, response.StatusCode, want)
		}
	}
	old := lender.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	old.MinVersion, old.MaxVersion = tls.VersionTLS10, tls.VersionTLS11
	if conn, err := tls.Dial("tcp", socket.Addr().String(), old); err == nil {
		t.Errorf("TLS 1.1 was accepted (%v)", conn.Close())
	}
	stop()
	s.Must(<-served)
}
