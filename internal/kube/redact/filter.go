package redact

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A shorter start of a value, before the mark of a cut, would be found by chance.
const shortestStart = 5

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
		for from := max(0, len(before)-longestPattern); from+shortestStart <= len(before); from++ {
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
