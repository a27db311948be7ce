package redact

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// A shorter run of digits, with its padding, holds too little to be told from a word.
	shortestRun = 8
	// Encoders wrap their lines at this length or later.
	shortestWrapped = 60
)

var (
	base64Digits = digitsOf("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_")
	base32Digits = digitsOf("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567")
	hexDigits    = digitsOf("0123456789abcdef", "0123456789ABCDEF")
)

// digitsOf gives each byte its value in any of the alphabets, or -1.
func digitsOf(alphabets ...string) (values [256]int8) {
	for c := range values {
		values[c] = -1
	}
	for _, alphabet := range alphabets {
		for value := range len(alphabet) {
			values[alphabet[value]] = int8(value)
		}
	}
	return values
}

// radix is an encoding in which each digit stands for a few bits, and a group of digits for whole bytes.
type radix struct {
	digits      *[256]int8
	bits, group int
}

// decode reads each run of digits from each place in its first group, since a word before it may be made of digits too.
func (r radix) decode(text string, out *decoded) {
	for at := 0; at < len(text); at++ {
		if r.digits[text[at]] < 0 {
			continue
		}
		end := r.endOfRun(text, at)
		if end-at >= shortestRun {
			for skipped := range r.group {
				r.decodeRun(text, span{at + skipped, end}, out)
			}
		}
		at = end - 1
	}
}

func (r radix) endOfRun(text string, at int) int {
	for {
		line := at
		for at < len(text) && r.digits[text[at]] >= 0 {
			at++
		}
		if at-line < shortestWrapped || !strings.HasPrefix(text[at:], "\n") && !strings.HasPrefix(text[at:], "\r\n") {
			return at + leading(text[at:], func(c byte) bool { return c == '=' })
		}
		at += leading(text[at:], func(c byte) bool { return c == '\r' || c == '\n' || c == ' ' })
	}
}

func (r radix) decodeRun(text string, run span, out *decoded) {
	pending, count, from := 0, 0, run.from
	for at := run.from; at < run.to; at++ {
		digit := r.digits[text[at]]
		if digit < 0 {
			continue
		}
		pending, count = pending<<r.bits|int(digit), count+r.bits
		if count < 8 {
			continue
		}
		count -= 8
		to := at + 1
		if to < run.to && text[to] == '=' {
			to = run.to
		}
		out.put(byte(pending>>count), from, to)
		// A digit with bits left over belongs to the next byte as well.
		from = at + 1 - min(count, 1)
	}
	// No value is found across two runs, since none that is a text has this byte.
	out.put(0, run.to-1, run.to)
}

// keepText keeps the stretches that are long enough to hold an encoded value, with a zero byte after each.
func keepText(data string, out *decoded) {
	start := 0
	for at := 0; at <= len(data); {
		r, size := utf8.DecodeRuneInString(data[at:])
		// An escape character is common in a program's output. The end of the data reads as an error.
		if r != utf8.RuneError && (r >= ' ' || unicode.IsSpace(r) || r == '\x1b') {
			at += size
			continue
		}
		if at-start >= shortestRun {
			out.keep(data, start, at)
			out.put(0, at-1, at)
		}
		at++
		start = at
	}
}
