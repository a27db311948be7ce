package redact

import (
	"regexp"
	"slices"
	"strings"
)

const (
	// A longer run of letters or digits is more likely to be random than to be a word or a port.
	longestWord   = 13
	longestNumber = 5
	// Short mixtures of letters and digits are common in names: v1, s3, k8s.
	longestAbbreviation = 3
	// The punctuation of prose, names and configuration files.
	plainPunctuation = " \t\r\n-_./:=,;\"'[]{}()#@"
)

var nameShape = regexp.MustCompile(`^[a-z0-9]([a-z0-9_.:-]*[a-z0-9])?$`)

func isLower(c byte) bool        { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool        { return 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool        { return '0' <= c && c <= '9' }
func isAlphanumeric(c byte) bool { return isLower(c) || isUpper(c) || isDigit(c) }

func toLower(c byte) byte {
	if isUpper(c) {
		return c - 'A' + 'a'
	}
	return c
}

// leading counts the bytes at the start of a text that are of a class.
func leading(text string, class func(byte) bool) int {
	n := 0
	for n < len(text) && class(text[n]) {
		n++
	}
	return n
}

func all(text string, class func(byte) bool) bool { return leading(text, class) == len(text) }

// isSwitch reports whether a value turns something on or off, as under the key usePassword.
func isSwitch(value string) bool {
	return slices.Contains([]string{"", "0", "1", "true", "false", "yes", "no", "on", "off", "null", "none"}, strings.ToLower(value))
}

// isWord reports whether a text is a small number, or one word: postgres, Postgres or POSTGRES.
func isWord(text string) bool {
	if all(text, isDigit) {
		return len(text) <= longestNumber
	}
	return len(text) <= longestWord && (all(text, isUpper) || (isUpper(text[0]) || isLower(text[0])) && all(text[1:], isLower))
}

// isIdentifier reports whether letters and digits are a word, an abbreviation, or words in camel case.
func isIdentifier(token string) bool {
	if isWord(token) || len(token) <= longestAbbreviation && token == strings.ToLower(token) {
		return true
	}
	for token != "" {
		hump := 1 + leading(token[1:], isLower)
		if hump < 3 || !isWord(token[:hump]) {
			return false
		}
		token = token[hump:]
	}
	return true
}

// isOrdinary reports whether a text has only words and plain punctuation, as a PEM header or most lines of a configuration do.
func isOrdinary(text string) bool {
	for text != "" {
		n := leading(text, isAlphanumeric)
		if n == 0 && strings.IndexByte(plainPunctuation, text[0]) < 0 || n > 0 && !isIdentifier(text[:n]) {
			return false
		}
		text = text[max(n, 1):]
	}
	return true
}

// looksRandom is for a few characters out of a text, which may start and end inside words, as rSecretP does.
func looksRandom(text string) bool {
	capitals := 0
	for i := range len(text) {
		if isUpper(text[i]) {
			capitals++
		}
	}
	return !isOrdinary(text) && (capitals >= 3 || !isOrdinary(strings.ToLower(text)))
}

// isName reports whether a text could name an object, a user or a host, and has no long random part.
func isName(text string) bool {
	return len(text) <= 253 && nameShape.MatchString(text) && !slices.ContainsFunc(tokens(text), func(token string) bool {
		return len(token) >= 12 && !all(token, isLower) || len(token) > 2*longestWord
	})
}

// isSecretName tells db-config and mysecret from hunter2, under a key that may hold either a name or a credential.
func isSecretName(text string) bool {
	return isName(text) && (len(tokens(text)) > 1 || all(text, isLower) || isIdentifier(text))
}

// tokens returns the runs of letters and digits.
func tokens(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r > 0x7f || !isAlphanumeric(byte(r)) })
}
