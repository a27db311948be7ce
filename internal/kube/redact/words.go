package redact

import (
	"strings"
	"unicode/utf8"
)

// wordsIn finds the values that are too short or too ordinary to count inside a longer word.
func (f *Filter) wordsIn(text string) (found []span) {
	for at := 0; at < len(text) && len(f.words.texts) > 0; at++ {
		if !startsWord(text[:at]) {
			continue
		}
		for n := f.words.longest(text[at:], longestPattern); n > 0; n = f.words.longest(text[at:], n-1) {
			before, after := text[:at], text[at+n:]
			if endsWord(after) && (utf8.RuneCountInString(text[at:at+n]) >= shortestBare || isGivenAsValue(before, after)) {
				found = append(found, span{at, at + n})
				break
			}
		}
	}
	return found
}

// With the password postgres, stars in postgresql or a-postgres-0 would hide a name and tell what the password is.
func joinsName(c byte) bool { return c == '-' || c == '_' || c == '.' }

func startsWord(before string) bool {
	n := len(before)
	if n == 0 || strings.HasSuffix(before, " -p") {
		// MySQL's clients take a password with no space after the option.
		return true
	}
	return !isAlphanumeric(before[n-1]) && (n == 1 || !joinsName(before[n-1]) || !isAlphanumeric(before[n-2]))
}

func endsWord(after string) bool {
	return after == "" || !isAlphanumeric(after[0]) && (len(after) == 1 || !joinsName(after[0]) || !isAlphanumeric(after[1]))
}

// isGivenAsValue reports whether a text is in quotes, is assigned, or is the password of a URL.
func isGivenAsValue(before, after string) bool {
	if before == "" {
		return false
	}
	switch opening := before[len(before)-1:]; opening {
	case `"`, `'`:
		return strings.HasPrefix(after, opening)
	case ":":
		return strings.HasPrefix(after, "@")
	case "=":
		return after == "" || strings.ContainsAny(after[:1], " \n\"',;&")
	}
	return false
}
