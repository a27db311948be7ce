package redact

import (
	"cmp"
	"hash/maphash"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// This many encodings, one on top of the other, are undone. JSON in an API error in Python's repr in JSON makes four.
	maxLayers = 6
	// A shorter start of a value, before the mark of a cut, would be found by chance.
	shortestStart = 5
)

// When a patch does not fit its type, the API server quotes the whole patched object.
var quotedObject = regexp.MustCompile(`Invalid value: "(\{|map\[)(?:[^"\\]|\\.)*"`)

// Filter finds secret values in messages, in a time that is linear in the message. It is not safe for concurrent use.
type Filter struct {
	known map[string]bool
	// anywhere has skeletons, which count wherever they are. Words count only where they stand alone.
	anywhere, words patterns
	// starts has the skeletons of passwords, whose beginnings count before the mark of a cut.
	starts       []string
	startsSorted bool
}

// NewFilter returns a filter that finds these values.
func NewFilter(values ...string) *Filter {
	f := &Filter{known: map[string]bool{}, anywhere: patterns{anchor: shortestBare}, words: patterns{anchor: 1}}
	f.Add(values...)
	return f
}

// Values returns all that the filter was given, and the credentials that it found inside those.
func (f *Filter) Values() Secrets { return slices.Sorted(maps.Keys(f.known)) }

// Finds reports whether a message gives a value away.
func (f *Filter) Finds(message string) bool { return len(f.find(message)) > 0 }

// Mask replaces each spelling of a value with Masked.
func (f *Filter) Mask(message string) string {
	if strings.Contains(message, "Invalid value: ") {
		message = quotedObject.ReplaceAllString(message, "Invalid value")
	}
	var masked strings.Builder
	done := 0
	for _, secret := range f.find(message) {
		masked.WriteString(message[done:secret.from])
		masked.WriteString(Masked)
		done = secret.to
	}
	if done == 0 {
		return message
	}
	return masked.String() + message[done:]
}

// Clean keeps the error's identity but not its secrets.
func (f *Filter) Clean(err error) error {
	if err == nil {
		return nil
	}
	return cleanError{f.Mask(err.Error()), err}
}

type cleanError struct {
	message string
	cause   error
}

func (e cleanError) Error() string { return e.message }
func (e cleanError) Unwrap() error { return e.cause }

// span is a range of bytes.
type span struct{ from, to int }

// merged sorts spans, and joins those that overlap or touch.
func merged(spans []span) (joined []span) {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	for _, next := range spans {
		if last := len(joined) - 1; last >= 0 && next.from <= joined[last].to {
			joined[last].to = max(joined[last].to, next.to)
		} else {
			joined = append(joined, next)
		}
	}
	return joined
}

func (f *Filter) find(message string) []span {
	if len(f.known) == 0 {
		return nil
	}
	s := search{filter: f, seed: maphash.MakeSeed(), seen: map[uint64]int{}}
	return s.through(message, maxLayers)
}

// search is the work on one message.
type search struct {
	filter *Filter
	seed   maphash.Seed
	// seen has the layers that were left for each text so far, since most decoders give the same text in either order.
	seen map[uint64]int
}

// through looks at a text, and then at what each decoder makes of it.
// The decoders are tried apart, because a password may itself look like an escape of another kind.
func (s *search) through(text string, layers int) []span {
	found := append(s.filter.wordsIn(text), s.filter.skeletonsIn(text)...)
	if layers == 0 {
		return merged(found)
	}
	for _, d := range decoders {
		plain := string(decode(d, text, false).text)
		if plain == "" {
			continue
		}
		hash := maphash.String(s.seed, plain)
		if s.seen[hash] >= layers {
			continue
		}
		s.seen[hash] = layers
		found = append(found, sources(d, text, s.through(plain, layers-1))...)
	}
	return merged(found)
}

func (f *Filter) skeletonsIn(text string) []span {
	if len(f.anywhere.texts) == 0 && len(f.starts) == 0 {
		return nil
	}
	skeleton := skeletonOf(text)
	var bare, quoted []span
	for at := 0; at < len(skeleton) && len(f.anywhere.texts) > 0; at++ {
		switch n := f.anywhere.longest(skeleton[at:], longestPattern); {
		case n == 0:
		case f.anywhere.texts[skeleton[at:at+n]]:
			quoted = append(quoted, span{at, at + n})
		default:
			bare = append(bare, span{at, at + n})
		}
	}
	quoted = sources(skeletonize, text, quoted)
	for i, found := range quoted {
		quoted[i] = withQuoting(text, found)
	}
	return append(sources(skeletonize, text, append(bare, f.cutsIn(skeleton)...)), quoted...)
}

// withQuoting widens a span for a value that starts or ends with what its skeleton leaves out.
func withQuoting(text string, found span) span {
	for found.from > 0 && isQuoting(text[found.from-1]) {
		found.from--
	}
	found.to += leading(text[found.to:], isQuoting)
	return found
}

// cutsIn finds the beginnings of passwords that a message has cut short, as in "cannot unmarshal `hunter2...`".
func (f *Filter) cutsIn(skeleton string) (found []span) {
	for at := 0; ; at += leading(skeleton[at:], func(c byte) bool { return c == '.' }) {
		dots := strings.Index(skeleton[at:], "...")
		if dots < 0 {
			return found
		}
		at += dots
		before := strings.TrimSuffix(skeleton[:at], "[")
		for from := max(0, len(before)-longestPassword); from+shortestStart <= len(before); from++ {
			if f.isStart(before[from:]) {
				found = append(found, span{from, len(before)})
				break
			}
		}
	}
}

func (f *Filter) isStart(text string) bool {
	if !f.startsSorted {
		slices.Sort(f.starts)
		f.startsSorted = true
	}
	i, _ := slices.BinarySearch(f.starts, text)
	return i < len(f.starts) && strings.HasPrefix(f.starts[i], text)
}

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
