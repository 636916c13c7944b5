package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// No error repeats any part of the URL: in a malformed one, any part can be the password.
var (
	errMalformed = errors.New("takes a URL such as postgres://user:password@host:5432/database, " +
		"with special characters percent-encoded")
	errBareAt = errors.New("takes a URL with one @, before the host; " +
		"in a password or a name, write %40 for @ and %2F for /")
	errQuoted = errors.New("takes a URL without quotes around it; " +
		"some environment files keep them as part of the value")
)

var (
	uriScheme     = regexp.MustCompile(`^postgres(ql)?://`)
	openingQuote  = regexp.MustCompile("^[\"'`‘“]")
	parameterName = regexp.MustCompile(`^[\w.]+$`)
	// mayHoldAt matches a parameter whose value is a name, a path or a password, and so may have a bare @.
	mayHoldAt = regexp.MustCompile(`^(user|dbname|host|options|pass\w+|ssl\w+|krb\w+|service\w*|\w*application_name)=`)
)

// settings is what a URL asks for.
type settings struct {
	*pgxpool.Config
	preferWritable bool // it names several servers, and does not say which kind it wants
}

// parse reads a URL, or libpq's keyword=value form, and the files that it
// names. What it sets stands, except for the client's encoding.
func parse(text string) (settings, error) {
	text = strings.TrimSpace(text)
	if openingQuote.MatchString(text) {
		return settings{}, errQuoted
	}
	if hasBareAt(text) {
		return settings{}, errBareAt
	}
	c, err := parseWithPgx(text)
	if err != nil {
		return settings{}, err
	}
	if implied := impliedParameters(&c.ConnConfig.Config); len(implied) > 0 {
		if c, err = parseWithPgx(withParameters(text, implied)); err != nil {
			return settings{}, err
		}
	}
	conn := c.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, 5*time.Second)
	if err := applyLibpqParameters(&conn.Config); err != nil {
		return settings{}, err
	}
	if !strings.Contains(text, "pool_max_conns") {
		c.MaxConns = DefaultConnections
	}
	if !strings.Contains(text, "default_query_exec_mode") { // named statements do not survive a transaction pooler
		conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	chosen := conn.ValidateConnect != nil || strings.Contains(text, "target_session_attrs") ||
		os.Getenv("PGTARGETSESSIONATTRS") != ""
	return settings{c, !chosen && len(servers(&conn.Config)) > 1}, nil
}

// hasBareAt reports an @ after the place where libpq ends the password. The
// rest of such a password would become the host, the database or a parameter,
// which errors show and which go to a name server.
func hasBareAt(text string) bool {
	if !uriScheme.MatchString(text) {
		return false
	}
	fromHost := afterPassword(text)
	if strings.Contains(strings.TrimSuffix(text, fromHost), "?password=") { // its @ was taken for the end of the user
		return true
	}
	address, query, _ := strings.Cut(fromHost, "?")
	return strings.Contains(address, "@") || slices.ContainsFunc(strings.Split(query, "&"), func(pair string) bool {
		return strings.Contains(pair, "@") && !mayHoldAt.MatchString(pair)
	})
}

// afterPassword returns a URL from its host on, as libpq divides it.
func afterPassword(text string) string {
	_, rest, _ := strings.Cut(text, "://")
	if end := strings.IndexAny(rest, "@/"); end >= 0 && rest[end] == '@' {
		return rest[end+1:]
	}
	return rest
}

// parseWithPgx also refuses what pgx takes for keyword=value only because it
// holds an equals sign, such as a JDBC URL or a whole NAME=postgres://… line.
// That would be sent to the default server as a setting.
func parseWithPgx(text string) (*pgxpool.Config, error) {
	c, err := pgxpool.ParseConfig(text)
	if err != nil {
		if cause := errors.Unwrap(err); cause != nil && strings.Contains(err.Error(), "failed to configure TLS") {
			return nil, fmt.Errorf("has TLS settings that cannot be used: %w", cause)
		}
		return nil, errMalformed
	}
	for name, value := range c.ConnConfig.RuntimeParams {
		foreign := strings.Contains(value, ";") || strings.Contains(value, "://") && name != "oauth_issuer"
		if !parameterName.MatchString(name) || strings.HasPrefix(value, "password=") ||
			foreign && !uriScheme.MatchString(text) {
			return nil, errMalformed
		}
	}
	// An empty value, as in "user= password=…", takes the next setting for its own.
	for _, name := range []string{c.ConnConfig.User, c.ConnConfig.Database} {
		if strings.Contains(name, "password=") || strings.Contains(name, "://") {
			return nil, errMalformed
		}
	}
	for _, s := range servers(&c.ConnConfig.Config) {
		if !s.isSocket() && strings.ContainsAny(s.host, "@;=/\"' ") {
			return nil, errMalformed
		}
	}
	return c, nil
}

// withParameters adds parameters at the end, where they beat earlier ones.
func withParameters(text string, parameters map[string]string) string {
	for name, value := range parameters {
		switch {
		case !uriScheme.MatchString(text):
			text += fmt.Sprintf(" %s='%s'", name, value)
		case strings.Contains(afterPassword(text), "?"):
			text = strings.TrimSuffix(text, "&") + "&" + name + "=" + url.QueryEscape(value)
		default:
			text += "?" + name + "=" + url.QueryEscape(value)
		}
	}
	return text
}

// server is one of a URL's hosts.
type server struct {
	host string
	port uint16
}

func (s server) isSocket() bool { return strings.HasPrefix(s.host, "/") }

// attempts lists the ways in which pgx tries to connect, in order. Under
// sslmode=prefer each server has two.
func attempts(c *pgconn.Config) []*pgconn.FallbackConfig {
	return append([]*pgconn.FallbackConfig{{Host: c.Host, Port: c.Port, TLSConfig: c.TLSConfig}}, c.Fallbacks...)
}

func servers(c *pgconn.Config) (all []server) {
	for _, attempt := range attempts(c) {
		all = append(all, server{attempt.Host, attempt.Port})
	}
	return slices.Compact(all)
}
