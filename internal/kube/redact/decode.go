package redact

import (
	"strings"
	"unicode/utf8"
)

// A decoder undoes one layer of an encoding, wherever a text has it. It writes nothing if the text has none.
type decoder func(text string, out *decoded)

var (
	escapeDecoders = []decoder{escapes('\\', backslashEscape), escapes('%', percentEscape), escapes('&', htmlEscape)}
	radixDecoders  = []decoder{radix{&base64Digits, 6, 4}.decode, radix{&base32Digits, 5, 8}.decode, radix{&hexDigits, 4, 2}.decode}
)

// decoded is what a decoder has made of a text.
type decoded struct {
	text []byte
	// origins has for each byte where it came from. It is nil unless that was asked for.
	origins []origin
}

type origin struct{ from, to int32 }

func decode(d decoder, text string, withOrigins bool) *decoded {
	out := &decoded{}
	if withOrigins {
		out.origins = make([]origin, 0, len(text))
	}
	d(text, out)
	return out
}

func (d *decoded) put(c byte, from, to int) {
	d.text = append(d.text, c)
	if d.origins != nil {
		d.origins = append(d.origins, origin{int32(from), int32(to)})
	}
}

// keep takes a part of a text as it is.
func (d *decoded) keep(text string, from, to int) {
	d.text = append(d.text, text[from:to]...)
	for at := from; at < to && d.origins != nil; at++ {
		d.origins = append(d.origins, origin{int32(at), int32(at + 1)})
	}
}

func (d *decoded) source(found span) span {
	first, last := d.origins[found.from], d.origins[found.to-1]
	return span{int(min(first.from, last.from)), int(max(first.to, last.to))}
}

// sources turns spans of what a decoder made of a text into spans of that text.
// It decodes again, because few texts have a secret and origins take eight times the room.
func sources(d decoder, text string, found []span) []span {
	if len(found) == 0 {
		return nil
	}
	out := decode(d, text, true)
	for i := range found {
		found[i] = out.source(found[i])
	}
	return found
}

// isQuoting reports whether quoting adds or replaces a byte. A plus is a space in a URL's query.
func isQuoting(c byte) bool { return c == '\\' || c == '"' || c == '\'' || c == '+' }

// skeletonize keeps what no quoting, folding or indenting changes, so that one comparison covers all ways of doing those.
// It also drops the case, and takes U+00E9 for the byte E9, since \xe9 is the one in YAML and the other in Go.
func skeletonize(text string, out *decoded) {
	out.text = make([]byte, 0, len(text))
	for at := 0; at < len(text); at++ {
		switch c := text[at]; {
		case c == ' ' || '\t' <= c && c <= '\r' || isQuoting(c):
		case c&^1 == 0xc2 && at+1 < len(text) && !utf8.RuneStart(text[at+1]):
			out.put(c<<6|text[at+1]&0x3f, at, at+2)
			at++
		default:
			out.put(toLower(c), at, at+1)
		}
	}
}

func skeletonOf(text string) string { return string(decode(skeletonize, text, false).text) }

// escapes decodes the escapes that start with a mark. Read returns what one stands for and its length, or zero.
func escapes(mark byte, read func(text string) (plain string, length int)) decoder {
	return func(text string, out *decoded) {
		done := 0
		for at := 0; ; {
			next := strings.IndexByte(text[at:], mark)
			if next < 0 {
				break
			}
			at += next
			plain, length := read(text[at:])
			if length == 0 {
				at++
				continue
			}
			if done == 0 {
				out.text = make([]byte, 0, len(text))
			}
			out.keep(text, done, at)
			for i := range len(plain) {
				out.put(plain[i], at, at+length)
			}
			at += length
			done = at
		}
		if done > 0 {
			out.keep(text, done, len(text))
		}
	}
}
