package postgres

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// pgx does not know some of libpq's parameters, and would send them to the
// server as settings, which refuses them. This file takes them out, and honours,
// ignores or refuses each.

// ignored are the parameters that change nothing which Tidemark relies on.
var ignored = []string{
	"gsslib", "gssdelegation", "load_balance_hosts", "sslcompression", "sslkeylogfile",
	"requiressl", // see impliedParameters
}

// refused are the parameters that ask for a check or a login that pgx cannot
// make, each with what to use in its place.
var refused = map[string]string{
	"sslcrl":              "a root certificate in sslrootcert that has signed no revoked one",
	"sslcrldir":           "a root certificate in sslrootcert that has signed no revoked one",
	"requirepeer":         "a socket directory that only the server can write to",
	"scram_client_key":    "a password",
	"scram_server_key":    "a password",
	"oauth_issuer":        "a password or a client certificate",
	"oauth_client_id":     "a password or a client certificate",
	"oauth_client_secret": "a password or a client certificate",
	"oauth_scope":         "a password or a client certificate",
}

// impliedParameters returns, in terms that pgx knows, the parameters that
// decide how it sets up TLS.
func impliedParameters(c *pgconn.Config) map[string]string {
	implied := map[string]string{}
	if addresses := c.RuntimeParams["hostaddr"]; addresses != "" && servers(c)[0].isSocket() {
		implied["host"] = addresses
	}
	plain := func(attempt *pgconn.FallbackConfig) bool { return attempt.TLSConfig == nil }
	if c.RuntimeParams["requiressl"] == "1" && slices.ContainsFunc(attempts(c), plain) {
		implied["sslmode"] = "require"
	}
	return implied
}

// parameters are those that pgx would send to the server.
type parameters map[string]string

// take removes a parameter and returns its value.
func (p parameters) take(name string) string {
	defer delete(p, name)
	return p[name]
}

func applyLibpqParameters(c *pgconn.Config) error {
	p := parameters(c.RuntimeParams)
	for _, name := range ignored {
		p.take(name)
	}
	for _, name := range slices.Sorted(maps.Keys(refused)) {
		if p.take(name) != "" {
			return fmt.Errorf("has %s, which is not supported and not safe to ignore; use %s", name, refused[name])
		}
	}
	if !slices.Contains([]string{"", "disable", "prefer"}, p.take("gssencmode")) {
		return errors.New("takes gssencmode=disable or prefer, since GSSAPI encryption is not supported; " +
			"use sslmode=verify-full")
	}
	if !slices.Contains([]string{"", "0", "false", "off", "no"}, strings.ToLower(p.take("replication"))) {
		return errors.New("takes an ordinary connection; leave out replication")
	}
	p["application_name"] = cmp.Or(p["application_name"], p.take("fallback_application_name"), "tidemark")

	// Go's strings are UTF-8. Sent at the start, the encoding beats those of the
	// role, the database and `options`, and PgBouncer sets it on each server connection.
	maps.DeleteFunc(p, func(name, _ string) bool { return strings.EqualFold(name, "client_encoding") })
	p["client_encoding"] = "UTF8"

	return cmp.Or(p.applyTLSVersions(c), p.applyHostAddresses(c), p.applyTCP(c))
}

func (p parameters) applyTLSVersions(c *pgconn.Config) error {
	versions := map[string]uint16{
		"": 0, "tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11,
		"tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13,
	}
	lowest, knownLowest := versions[strings.ToLower(p.take("ssl_min_protocol_version"))]
	highest, knownHighest := versions[strings.ToLower(p.take("ssl_max_protocol_version"))]
	if !knownLowest || !knownHighest {
		return errors.New("takes TLSv1 to TLSv1.3 for ssl_min_protocol_version and ssl_max_protocol_version")
	}
	for _, attempt := range attempts(c) {
		if attempt.TLSConfig != nil {
			attempt.TLSConfig.MinVersion, attempt.TLSConfig.MaxVersion = lowest, highest
		}
	}
	return nil
}

// applyHostAddresses connects to hostaddr, and leaves host to name the server's certificate.
func (p parameters) applyHostAddresses(c *pgconn.Config) error {
	list := p.take("hostaddr")
	if list == "" {
		return nil
	}
	errAddresses := errors.New("takes one IP address in hostaddr for each host")
	addresses, hosts := strings.Split(list, ","), servers(c)
	if len(addresses) != len(hosts) {
		return errAddresses
	}
	known := map[string][]string{}
	for i, s := range hosts {
		if addresses[i] == "" {
			continue
		}
		address, err := netip.ParseAddr(addresses[i])
		if err != nil {
			return errAddresses
		}
		known[s.host] = append(known[s.host], netip.AddrPortFrom(address, s.port).String())
	}
	lookUp := c.LookupFunc
	c.LookupFunc = func(ctx context.Context, host string) ([]string, error) {
		if addresses, ok := known[host]; ok {
			return addresses, nil
		}
		return lookUp(ctx, host)
	}
	return nil
}

func (p parameters) applyTCP(c *pgconn.Config) (err error) {
	number := func(name, otherwise string) int {
		n, failed := strconv.ParseInt(cmp.Or(p.take(name), otherwise), 10, 32)
		if failed != nil {
			err = fmt.Errorf("takes a whole number for %s", name)
		}
		return max(int(n), 0)
	}
	dialer := net.Dialer{Timeout: c.ConnectTimeout, KeepAlive: -1, KeepAliveConfig: net.KeepAliveConfig{
		Enable:   number("keepalives", "1") != 0,
		Idle:     time.Duration(number("keepalives_idle", "0")) * time.Second,
		Interval: time.Duration(number("keepalives_interval", "0")) * time.Second,
		Count:    number("keepalives_count", "0"),
	}}
	if milliseconds := number("tcp_user_timeout", "0"); milliseconds > 0 && runtime.GOOS == "linux" {
		dialer.Control = func(network, _ string, socket syscall.RawConn) (err error) {
			const tcpUserTimeout = 0x12 // from linux/tcp.h
			if network == "unix" {
				return nil
			}
			failed := socket.Control(func(fd uintptr) {
				err = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, tcpUserTimeout, milliseconds)
			})
			return cmp.Or(failed, err)
		}
	}
	c.DialFunc = dialer.DialContext
	return err
}
