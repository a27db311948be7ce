package variables

import (
	"regexp"
	"slices"
	"strings"
)

var (
	numbered = regexp.MustCompile(`([a-zA-Z])(\d+)([a-zA-Z]\d+)`)
	acronyms = []string{"HTTP", "URL", "IP"}
)

// Snake spells a key as Operator SDK does, oddities and all, since roles are written against its spelling.
func Snake(key string) string {
	key = strings.Trim(numbered.ReplaceAllString(key, "$1 $2 $3"), " ")
	capital := key != "" && isUpper(key[0])
	for _, acronym := range acronyms {
		key = setOff(key, acronym)
	}
	words := split(key)
	if capital && !slices.Contains(acronyms, strings.ToUpper(words[0])) {
		words = slices.Insert(words, 0, "")
	}
	return strings.ToLower(strings.Join(words, "_"))
}

// setOff makes a word of an acronym's first occurrence, with its plural s.
func setOff(key, acronym string) string {
	before, after, found := strings.Cut(key, acronym)
	if !found {
		return key
	}
	if rest, plural := strings.CutPrefix(after, "s"); plural {
		acronym, after = acronym+"S", rest
	}
	if before != "" || after == "" {
		before += "_"
	}
	if after != "" {
		acronym += "_"
	}
	return before + acronym + after
}

func split(key string) (words []string) {
	start := 0
	for i := range len(key) {
		c, next := key[i], byte(0)
		if i+1 < len(key) && i > start {
			next = key[i+1]
		}
		switch {
		case c == ' ' || c == '-' || c == '_':
			words, start = append(words, key[start:i]), i+1
		case isLower(c) && isUpper(next):
			words, start = append(words, key[start:i+1]), i+1
		case isUpper(c) && isLower(next):
			words, start = append(words, key[start:i]), i
		}
	}
	return append(words, key[start:])
}

func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
