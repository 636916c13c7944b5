package watch

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/stellar/go-stellar-sdk/strkey"

	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/redact"
)

// These errors do not repeat the text that was refused, since it may be a secret.
var (
	ErrSeed      = errors.New("that is a secret seed, not an address; keep it safe and give the account's G address")
	ErrNoAddress = errors.New("that is no G, C or M address")
)

// safeToShow matches the only text that an error shows. Any other could be a mistyped secret.
var safeToShow = regexp.MustCompile(`^[GCM][A-Z0-9]{0,74}$`)

// ParseAddress returns a G, C or M address in upper case.
func ParseAddress(text string) (string, error) {
	address := strings.ToUpper(strings.TrimSpace(text))
	switch version, _, err := strkey.DecodeAny(address); {
	case strings.HasPrefix(address, "S") && len(address) > 40, err != nil && redact.HasSeed(text):
		return "", ErrSeed
	case err == nil && len(address) == map[strkey.VersionByte]int{
		strkey.VersionByteAccountID: 56, strkey.VersionByteContract: 56, strkey.VersionByteMuxedAccount: 69}[version]:
		return address, nil
	case !safeToShow.MatchString(address):
		return "", ErrNoAddress
	}
	return "", fmt.Errorf("%q is no G, C or M address: its length or checksum is wrong", address)
}

// ParseAddresses is [ParseAddress] for a list. It fails with a usage error that names the place of a bad one.
func ParseAddresses(addresses []string) (accounts []string, err error) {
	accounts = make([]string, len(addresses))
	for i, address := range addresses {
		if accounts[i], err = ParseAddress(address); err != nil {
			return nil, fault.Usage("account %d: %w", i+1, err)
		}
	}
	return accounts, nil
}
