package canonical

import (
	"bytes"
	"strconv"
	"strings"
)

const (
	maxPadding  = 80 // zeros: enough to write any 256-bit integer in full
	maxExponent = 9999
)

// appendNumber appends the canonical spelling of a valid JSON number. It works
// on the digits, so no precision is lost. It fails past maxExponent.
func appendNumber(dst, number []byte) ([]byte, bool) {
	if len(number) <= maxPadding && number[0] != '-' && !bytes.ContainsAny(number, ".eE") {
		return append(dst, number...), true
	}
	text, negative := strings.CutPrefix(strings.ToLower(string(number)), "-")
	mantissa, power, scientific := strings.Cut(text, "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")

	digits := strings.TrimLeft(whole+fraction, "0")
	if digits == "" {
		return append(dst, '0'), true
	}
	point := len(digits) - len(fraction) // how many digits stand before the decimal point
	digits = strings.TrimRight(digits, "0")
	if scientific {
		exponent, err := strconv.ParseInt(power, 10, 32)
		if err != nil {
			return dst, false
		}
		point += int(exponent)
	}
	if point-1 > maxExponent || point-1 < -maxExponent {
		return dst, false
	}

	switch {
	case point-len(digits) > maxPadding || -point > maxPadding:
		text = strings.TrimSuffix(digits[:1]+"."+digits[1:], ".") + "e" + strconv.Itoa(point-1)
	case point >= len(digits):
		text = digits + strings.Repeat("0", point-len(digits))
	case point > 0:
		text = digits[:point] + "." + digits[point:]
	default:
		text = "0." + strings.Repeat("0", -point) + digits
	}
	if negative {
		dst = append(dst, '-')
	}
	return append(dst, text...), true
}
