package generated

import (
	"encoding/base64"
	"strings"
	"unicode/utf8"
)

// inWord counts every byte of a non-ASCII character as a letter.
func inWord(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b >= utf8.RuneSelf
}

func outsideWord(r rune) bool { return r < utf8.RuneSelf && !inWord(byte(r)) }

// wordsOf drops the punctuation and layout of a text.
func wordsOf(text string) string { return strings.Join(strings.FieldsFunc(text, outsideWord), " ") }

func lastWord(words string) string { return words[strings.LastIndexByte(words, ' ')+1:] }

// hasWords reports whether the words of part come in a row among words.
func hasWords(words, part string) bool {
	part = wordsOf(part)
	return part != "" && strings.Contains(" "+strings.ToLower(words)+" ", " "+strings.ToLower(part)+" ")
}

func lastLines(text string, n int) string {
	if n == 0 {
		return ""
	}
	start := len(text)
	for ; n > 0 && start >= 0; n-- {
		start = strings.LastIndexByte(text[:start], '\n')
	}
	return text[start+1:]
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

func commonPrefix(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

func commonSuffix(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}

// fromBase64 accepts text with or without its padding.
func fromBase64(text string) (string, bool) {
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
	return string(decoded), err == nil && len(decoded) > 0
}
