package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"os"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/testbed"
)

func newCertificate(b *testbed.Fixture, serial int64) (certificate, key string) {
	public, private, err := ed25519.GenerateKey(nil)
	b.Must(err)
	template := &x509.Certificate{SerialNumber: big.NewInt(serial)}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	b.Must(err)
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	b.Must(err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
}

func TestARenewedCertificateIsServedOnceItIsWhole(t *testing.T) {
	b := newFixture(t, 1)
	oldCert, oldKey := newCertificate(b, 1)
	newCert, newKey := newCertificate(b, 2)
	certFile, keyFile := writeFile(b, oldCert), writeFile(b, oldKey)
	p := b.Spawn("run", "--horizon-url", b.HorizonURL, "--listen", "127.0.0.1:0",
		"--tls-cert", certFile, "--tls-key", keyFile)
	address := strings.TrimPrefix(addressOf(b, p), "http://")

	for i, step := range []struct {
		cert, key string
		serial    int64
	}{
		{oldCert, oldKey, 1},
		{"", oldKey, 1},
		{newCert, oldKey, 1},
		{newCert + oldCert[:100], newKey, 1}, // the rest of the chain is still being written
		{newCert, newKey, 2},
	} {
		b.Must(os.WriteFile(certFile, []byte(step.cert), 0o600))
		b.Must(os.WriteFile(keyFile, []byte(step.key), 0o600))
		conn, err := tls.Dial("tcp", address, &tls.Config{InsecureSkipVerify: true})
		b.Must(err)
		if got := conn.ConnectionState().PeerCertificates[0].SerialNumber.Int64(); got != step.serial {
			t.Errorf("step %d: it serves certificate %d, want %d", i, got, step.serial)
		}
		b.Must(conn.Close())
	}
}
