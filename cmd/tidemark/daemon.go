package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime/debug"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/app/access"
	"github.com/tidemark/tidemark/internal/app/api"
	"github.com/tidemark/tidemark/internal/app/systemd"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/listener"
)

const (
	defaultAddress = "127.0.0.1:9470"
	noAddress      = "off"
)

// daemon is a listener with its HTTP server.
type daemon struct {
	address, tlsCert, tlsKey string

	listener    *listener.Listener
	keys        *access.Keyring
	socket      net.Listener
	certificate api.Certificate
}

func (d *daemon) addFlags(command *cobra.Command) {
	command.Flags().StringVar(&d.address, "listen", defaultAddress,
		"`address` for the probes, metrics, API and console, or off")
	command.Flags().StringVar(&d.tlsCert, "tls-cert", "", "PEM `file` with the certificate, to serve HTTPS")
	command.Flags().StringVar(&d.tlsKey, "tls-key", "", "PEM `file` with its key")
}

func (d *daemon) listen(log zerolog.Logger) (err error) {
	if d.address == noAddress || d.address == "" {
		return nil
	}
	if d.tlsCert != "" || d.tlsKey != "" {
		if d.certificate, err = api.LoadCertificate(d.tlsCert, d.tlsKey, log); err != nil {
			return fault.Usage("--tls-cert and --tls-key take a certificate and its key in PEM files: %w", err)
		}
	}
	d.socket, err = net.Listen("tcp", d.address)
	switch {
	case errors.As(err, new(*net.AddrError)) || errors.As(err, new(*net.DNSError)):
		return fault.Usage("--listen takes host:port, such as %s, or off: %w", defaultAddress, err)
	case err != nil:
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	return nil
}

// serve runs the streams, with the server, the progress bar and systemd's
// messages around them.
func (a *app) serve(ctx context.Context, d daemon, options listener.RunOptions) (map[string]ledger.Tally, error) {
	group, ctx := errgroup.WithContext(ctx)
	ctx, finished := context.WithCancel(ctx)
	defer finished()
	if d.socket != nil {
		a.log.Info().Str("address", d.socket.Addr().String()).Str("version", version()).Msg("listening")
		group.Go(func() error {
			return api.Serve(ctx, d.socket, api.New(d.listener, d.keys, a.log), d.certificate, a.log)
		})
	}
	group.Go(func() error {
		systemd.Supervise(ctx, d.listener.Alive, func() string { return describeReports(d.listener.Reports()) })
		return nil
	})
	group.Go(func() error {
		retry.Every(ctx, 200*time.Millisecond, func() { a.showCatchUp(d.listener.Reports()) })
		return nil
	})
	var tallies map[string]ledger.Tally
	group.Go(func() (err error) {
		defer finished()
		tallies, err = d.listener.RunWith(ctx, options)
		return err
	})
	err := group.Wait()
	return tallies, err
}

// limitMemory tunes the garbage collector, unless GOGC or GOMEMLIMIT is set. The
// queues bound the live heap; the limit set here bounds the garbage on top of it.
func limitMemory(streams int) {
	const base, perStream = 55 << 20, 100 << 20
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	debug.SetGCPercent(150)
	debug.SetMemoryLimit(int64(base + perStream*max(streams, 1)))
}
