package redact

import "math/bits"

const (
	// No pattern is longer, so that the lengths fit into one word and the work at each position has a bound.
	longestPattern = 64
	// The table of lengths grows to this many bits of the hash.
	slotBits = 18
)

// patterns is a set of texts that can be looked for at any position of a message.
type patterns struct {
	// texts says for each pattern whether the quoting beside it belongs to the secret.
	texts map[string]bool
	// lengths has, for the hash of a pattern's first bytes, one bit for each length that patterns with that hash have.
	lengths []uint64
	// anchor is how many bytes are hashed. No pattern is shorter.
	anchor int
}

func (p *patterns) add(text string, takesQuoting bool) {
	if p.texts == nil {
		p.texts = map[string]bool{}
	}
	p.texts[text] = p.texts[text] || takesQuoting
	// The table is kept sparse, so that most positions of a message cost one look at it.
	if len(p.lengths) >= min(8*len(p.texts), 1<<slotBits) {
		p.lengths[p.slot(text)] |= 1 << (len(text) - 1)
		return
	}
	p.lengths = make([]uint64, max(1<<8, 4*len(p.lengths)))
	for text := range p.texts {
		p.lengths[p.slot(text)] |= 1 << (len(text) - 1)
	}
}

func (p *patterns) slot(text string) int {
	var start uint32
	for i := range p.anchor {
		start = start<<8 | uint32(text[i])
	}
	return int(start*0x9e3779b1>>(32-slotBits)) & (len(p.lengths) - 1)
}

// longest returns the length of the longest pattern that a text starts with and that is at most this long, or zero.
func (p *patterns) longest(text string, limit int) int {
	limit = min(limit, len(text))
	if limit < p.anchor {
		return 0
	}
	for lengths := p.lengths[p.slot(text)] & (1<<limit - 1); lengths != 0; {
		n := bits.Len64(lengths)
		if _, found := p.texts[text[:n]]; found {
			return n
		}
		lengths &^= 1 << (n - 1)
	}
	return 0
}
