package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/internal/fault"
)

func (a *app) healthCommand() *cobra.Command {
	var d daemon
	var ready bool
	command := &cobra.Command{
		Use:     "health",
		Short:   "Ask the daemon on this machine whether it works, as a container's health check",
		Example: "  tidemark health\n  tidemark health --ready",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			host, port, err := net.SplitHostPort(d.address)
			if err != nil {
				return fault.Usage("--listen takes the daemon's host:port")
			}
			if host == "" || net.ParseIP(host).IsUnspecified() {
				host = "127.0.0.1"
			}
			scheme, path := "http://", "/healthz"
			if d.tlsCert != "" {
				scheme = "https://"
			}
			if ready {
				path = "/readyz"
			}
			url := scheme + net.JoinHostPort(host, port) + path
			request, err := http.NewRequestWithContext(command.Context(), http.MethodGet, url, nil)
			if err != nil {
				return err
			}
			// The certificate is for the daemon's public name, and this request holds no secret.
			transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
			client := http.Client{Timeout: 5 * time.Second, Transport: transport}
			response, err := client.Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			body, err := io.ReadAll(io.LimitReader(response.Body, 4<<10))
			if response.StatusCode != http.StatusOK {
				return fmt.Errorf("%s: %s", response.Status, body)
			}
			a.say("ok")
			return err
		},
	}
	d.addFlags(command)
	command.Flags().BoolVar(&ready, "ready", false, "also ask whether the database and every stream are healthy")
	return command
}
