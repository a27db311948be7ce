package generated

import (
	"cmp"
	"encoding/pem"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/bcrypt"
)

// part is the text that one part of a draw's value had in the prior output.
type part struct {
	text string
	// exact is false where the template changed the case or cut the value. The text then gives the same output,
	// but need not be what was drawn.
	exact bool
	// known is how many bytes of the text were read.
	known int
}

type partKey struct {
	draw  *draw
	index int
}

// inversion collects the values that would have given the prior text of spans.
type inversion map[partKey]part

const (
	maxEncodings = 3
	// maxInverted bounds the draws that are looked for in one span. The span is pinned if it has more.
	maxInverted = 256
)

// add works out what the draws of a span were, from its text in the survey and in the prior output.
func (x inversion) add(draws []*draw, ours, theirs string, encodings int) {
	if len(draws) > maxInverted {
		return
	}
	inner, keys, exact := locate(draws, ours)
	if len(inner.spans) == 0 {
		ours, isEncoded := fromBase64(ours)
		theirs, isEncodedToo := fromBase64(theirs)
		if isEncoded && isEncodedToo && encodings < maxEncodings {
			x.add(draws, ours, theirs, encodings+1)
		}
		return
	}
	readings := []reading{{text: theirs}}
	if inner.spanText(0) != ours {
		readings = inner.read(theirs)
	}
	for i, r := range readings {
		found := part{text: r.text, exact: exact[i], known: len(r.text)}
		if whole := keys[i].draw.parts(); len(whole) > 0 && len(whole[keys[i].index]) > len(inner.spanText(i)) {
			found.text += whole[keys[i].index][len(inner.spanText(i)):]
		}
		if best := x[keys[i]]; r.text != "" && !best.exact && (found.exact || found.known > best.known) {
			x[keys[i]] = found
		}
	}
}

// locate lays a span out again by the values in it: whole, in another case, or with their ends cut off.
func locate(draws []*draw, text string) (inner *layout, keys []partKey, exact []bool) {
	type location struct {
		span  span
		key   partKey
		exact bool
	}
	var all []location
	folded := foldCase(text)
	for _, d := range draws {
		parts := d.parts()
		if d.site.function == "randInt" {
			parts = []string{string(d.value)}
		}
		for index, value := range parts {
			start, length := strings.Index(folded, foldCase(value)), len(value)
			if start < 0 && d.family() == token {
				start, length = cutValue(folded, foldCase(value))
			}
			if start < 0 || length == 0 {
				continue
			}
			found := location{span{start, start + length, []*draw{d}}, partKey{d, index}, text[start:start+length] == value}
			if d.family() >= privateKey {
				found.span.start, found.span.end = enclosingBlock(text, start, start+length)
			}
			all = append(all, found)
		}
	}
	// Where values overlap, the longer one was made from the shorter ones or holds them by chance.
	slices.SortStableFunc(all, func(a, b location) int { return cmp.Or(a.span.start-b.span.start, b.span.end-a.span.end) })
	inner = &layout{text: text}
	for _, found := range all {
		if len(inner.spans) == 0 || found.span.start >= inner.spans[len(inner.spans)-1].end {
			inner.spans, keys, exact = append(inner.spans, found.span), append(keys, found.key), append(exact, found.exact)
		}
	}
	return inner, keys, exact
}

// cutValue finds the beginning of a value that the template has shortened.
func cutValue(text, value string) (start, length int) {
	const unlikelyByChance = 6
	if strings.HasPrefix(value, text) {
		return 0, len(text)
	}
	start = strings.Index(text, value[:min(len(value), unlikelyByChance)])
	if start < 0 {
		return -1, 0
	}
	length = commonPrefix(text[start:], value)
	// A value that goes on differently was not cut, but had characters replaced.
	if end := start + length; end < len(text) && len(text)-start == len(value) {
		return start, len(value)
	}
	return start, length
}

// foldCase changes only ASCII letters, so that offsets stay as they are.
func foldCase(text string) string {
	folded := []byte(text)
	for i, b := range folded {
		if 'A' <= b && b <= 'Z' {
			folded[i] = b - 'A' + 'a'
		}
	}
	return string(folded)
}

// value puts a draw's parts together. It is nil if none was read. A certificate may lack its key, or a key its certificate.
func (x inversion) value(d *draw) (v value, exact bool) {
	first, second := x[partKey{d, 0}], x[partKey{d, 1}]
	switch {
	case first.text == "" && second.text == "":
		return nil, false
	case d.family() == certificate:
		pair := keyPair{plainBlock(first.text, "CERTIFICATE"), plainBlock(second.text, "PRIVATE KEY")}
		if first.text != "" && !coversNames(pair.Cert, d) {
			return nil, true
		}
		return encode(pair), true
	case d.family() == privateKey:
		if key := plainBlock(first.text, "PRIVATE KEY"); !isPlaceholderBlock(key) {
			return encode(key), true
		}
		return nil, false
	case d.site.function == "randInt":
		if n, err := strconv.Atoi(first.text); err == nil {
			return encode(n), true
		}
		return nil, false
	case d.site.function == "htpasswd":
		return encode(d.args[0].String() + ":" + first.text), true
	}
	// A Secret's data need not be text, and JSON would not keep such bytes.
	if v = encode(first.text); texts(d.site.function, v)[0] != first.text {
		return nil, false
	}
	return v, first.exact
}

// plainBlock undoes the indenting or quoting of a key or certificate. Without one, it returns a placeholder.
func plainBlock(text, kind string) string {
	var plain strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(text, `\n`, "\n")) {
		if line := strings.TrimSpace(line); line != "" {
			plain.WriteString(line + "\n")
		}
	}
	if block, _ := pem.Decode([]byte(plain.String())); block == nil {
		return placeholderBlock(kind)
	}
	return plain.String()
}

// coversNames reports whether a certificate is good for the addresses and DNS names that the draw asks for.
func coversNames(text string, d *draw) bool {
	parsed := parseCertificate(text)
	if parsed == nil {
		return false
	}
	for _, arg := range d.args {
		names, _ := arg.Interface().([]any)
		for _, name := range names {
			if name := fmt.Sprint(name); !slices.Contains(parsed.DNSNames, name) && parsed.VerifyHostname(name) != nil {
				return false
			}
		}
	}
	return true
}

// isHashOf reports whether a value of htpasswd or bcrypt is for the password that the draw is given.
func isHashOf(v value, d *draw) bool {
	text := texts(d.site.function, v)[0]
	hashed := text[strings.LastIndexByte(text, ':')+1:]
	// Sprig always uses the default cost. A higher one in a Secret must not hold up the render.
	cost, err := bcrypt.Cost([]byte(hashed))
	if err != nil || cost > bcrypt.DefaultCost {
		return false
	}
	return bcrypt.CompareHashAndPassword([]byte(hashed), []byte(d.args[len(d.args)-1].String())) == nil
}
