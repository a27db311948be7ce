package redact

import (
	"html"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The escapes of one letter in JSON, Go, Python, YAML and the shell.
var letterEscapes = map[byte]string{
	'a': "\a", 'b': "\b", 'e': "\x1b", 'E': "\x1b", 'f': "\f", 'n': "\n", 'r': "\r", 't': "\t", 'v': "\v", '0': "\x00",
	'N': "\u0085", '_': "\u00a0", 'L': "\u2028", 'P': "\u2029",
}

// number reads a fixed count of digits at an offset.
func number(text string, at, digits, base int) (value rune, ok bool) {
	if at+digits > len(text) || hexDigits[text[at]] < 0 {
		return 0, false
	}
	n, err := strconv.ParseUint(text[at:at+digits], base, 31)
	return rune(n), err == nil
}

func backslashEscape(text string) (plain string, length int) {
	if len(text) < 2 {
		return "", 0
	}
	if c, ok := number(text, 1, 3, 8); ok {
		return string([]byte{byte(c)}), 4
	}
	switch text[1] {
	case 'x':
		if c, ok := number(text, 2, 2, 16); ok {
			return string([]byte{byte(c)}), 4
		}
	case 'u':
		return utf16Escape(text)
	case 'U':
		if r, ok := number(text, 2, 8, 16); ok {
			return string(r), 10
		}
	}
	if plain, known := letterEscapes[text[1]]; known {
		return plain, 2
	}
	if isAlphanumeric(text[1]) || text[1] >= utf8.RuneSelf {
		return "", 0
	}
	return text[1:2], 2
}

func utf16Escape(text string) (plain string, length int) {
	first, ok := number(text, 2, 4, 16)
	if !ok {
		return "", 0
	}
	if second, ok := number(text, 8, 4, 16); ok && text[6:8] == `\u` && utf16.DecodeRune(first, second) != utf8.RuneError {
		return string(utf16.DecodeRune(first, second)), 12
	}
	if first>>8 == 0xdc {
		// Python keeps a byte that is not UTF-8 as a lone surrogate.
		return string([]byte{byte(first)}), 6
	}
	return string(first), 6
}

func percentEscape(text string) (plain string, length int) {
	if c, ok := number(text, 1, 2, 16); ok {
		return string([]byte{byte(c)}), 3
	}
	return "", 0
}

func htmlEscape(text string) (plain string, length int) {
	length = 2 + leading(text[1:], func(c byte) bool { return isAlphanumeric(c) || c == '#' })
	if !strings.HasPrefix(text[length-1:], ";") {
		return "", 0
	}
	plain = html.UnescapeString(text[:length])
	if plain == text[:length] {
		return "", 0
	}
	return plain, length
}
