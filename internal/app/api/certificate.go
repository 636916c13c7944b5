package api

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"os"
	"sync"

	"github.com/rs/zerolog"
)

// Certificate gives the certificate for a TLS handshake.
type Certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)

// pemFiles are a certificate and its key, which may be renewed while the server runs.
type pemFiles struct {
	certFile, keyFile string
	log               zerolog.Logger

	mu              sync.Mutex
	certPEM, keyPEM []byte // what pair was made from
	pair            *tls.Certificate
	problem         string // the last that was logged
}

// LoadCertificate serves the certificate in two PEM files, and picks up a renewal.
// It fails unless they hold a matching pair now.
func LoadCertificate(certFile, keyFile string, log zerolog.Logger) (Certificate, error) {
	c := &pemFiles{certFile: certFile, keyFile: keyFile, log: log}
	if err := c.load(); err != nil {
		return nil, err
	}
	return c.current, nil
}

// current reads the files at each handshake, which costs less than the handshake's
// own signature. While they hold no matching pair, the last one is served.
func (c *pemFiles) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.load(); err == nil {
		c.problem = ""
	} else if err.Error() != c.problem {
		c.problem = err.Error()
		c.log.Warn().Err(err).Msg("the TLS certificate cannot be used as it is now, so the earlier one stays")
	}
	return c.pair, nil
}

func (c *pemFiles) load() error {
	certPEM, certErr := os.ReadFile(c.certFile)
	keyPEM, keyErr := os.ReadFile(c.keyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return err
	}
	if c.pair != nil && bytes.Equal(certPEM, c.certPEM) && bytes.Equal(keyPEM, c.keyPEM) {
		return nil
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return err
	}
	// crypto/tls skips a block that is cut short, and would serve a part of the chain.
	if len(pair.Certificate) < bytes.Count(certPEM, []byte("-----BEGIN CERTIFICATE-----")) {
		return errors.New("a certificate of the chain is cut short")
	}
	c.certPEM, c.keyPEM, c.pair = certPEM, keyPEM, &pair
	return nil
}
