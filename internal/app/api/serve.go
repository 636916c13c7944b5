package api

import (
	"context"
	"crypto/tls"
	stdlog "log"
	"net"
	"net/http"
	"time"

	"github.com/rs/zerolog"
)

const (
	readTimeout = 20 * time.Second
	drainTime   = 2 * time.Second
)

// Serve answers on socket until ctx ends, then lets requests finish for a
// moment. With a certificate it speaks TLS.
func Serve(
	ctx context.Context, socket net.Listener, handler http.Handler, certificate Certificate, log zerolog.Logger,
) error {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 5 * time.Second, ReadTimeout: readTimeout,
		WriteTimeout: 90 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10,
		ErrorLog: stdlog.New(errorLog{log}, "", 0),
	}
	failed := make(chan error, 1)
	go func() {
		if certificate == nil {
			failed <- server.Serve(socket)
			return
		}
		server.TLSConfig = &tls.Config{GetCertificate: certificate}
		failed <- server.ServeTLS(socket, "", "")
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	if server.Shutdown(draining) != nil {
		return server.Close()
	}
	return nil
}

// errorLog puts net/http's messages, which can hold a client's bytes, in a field.
type errorLog struct{ log zerolog.Logger }

func (e errorLog) Write(message []byte) (int, error) {
	e.log.Warn().Bytes("error", message).Msg("the HTTP server")
	return len(message), nil
}
