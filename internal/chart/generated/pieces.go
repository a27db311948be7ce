package generated

import "strings"

// piece is a stretch of a field that changed with a group of draws.
type piece struct {
	spot       spot
	start, end int
	// line is its line, and column where it starts in that. Each is negative if the outputs do not line up that far.
	line, column int

	// ones has the bits that the codes of all its draws have, and mixed those that only some have.
	ones, mixed uint
	suspects    []*draw
}

// in returns the text of the piece in an output.
func (c *piece) in(output *view) string {
	if c.line < 0 || c.line >= len(output.lines(c.spot)) {
		return output.text[c.spot]
	}
	line := output.lines(c.spot)[c.line]
	if c.column < 0 || c.column+c.end-c.start > len(line) {
		return line
	}
	return line[c.column : c.column+c.end-c.start]
}

func (c *piece) land(d *draw, how evidence) {
	// One value with punctuation in it, such as a time, comes in several pieces.
	if len(d.landings) > 0 {
		last := &d.landings[len(d.landings)-1]
		if last.spot == c.spot && last.evidence == how && c.column > 0 && c.start-last.end == 1 {
			last.end = c.end
			return
		}
	}
	d.landings = append(d.landings, landing{c.spot, c.start, c.end, how})
}

func (c *piece) landAll(how evidence) {
	for _, d := range c.suspects {
		c.land(d, how)
	}
}

// What is known of a byte of a field before a probe. Zero is nothing.
const (
	// otherByte is part of a value that is not being probed. It changes if that value is made from one that is.
	otherByte = iota + 1
	// explainedByte is part of a value that is being probed, and was found there.
	explainedByte
)

// changedPieces compares an output with the survey's, and leaves out what search has explained.
func (v *survey) changedPieces(other *view, group []*draw) (pieces []*piece) {
	known, inGroup := map[spot][]byte{}, setOf(group)
	changed := filter(v.view.spots(), func(at spot) bool { return other.text[at] != v.view.text[at] })
	for _, at := range changed {
		known[at] = make([]byte, len(v.view.text[at]))
	}
	for _, d := range v.trial.draws {
		for _, l := range d.landings {
			for i := l.start; l.evidence == found && known[l.spot] != nil && i < l.end; i++ {
				known[l.spot][i] = otherByte
				if inGroup[d] {
					known[l.spot][i] = explainedByte
				}
			}
		}
	}
	for _, at := range changed {
		ours, theirs := v.view.lines(at), other.lines(at)
		if len(ours) != len(theirs) {
			start, end := differingPart(v.view.text[at], other.text[at])
			pieces = append(pieces, &piece{spot: at, start: start, end: end, line: -1, column: -1})
			continue
		}
		offset := 0
		for i, line := range ours {
			for _, c := range linePieces(line, theirs[i], known[at][offset:]) {
				c.spot, c.line, c.start, c.end = at, i, c.start+offset, c.end+offset
				pieces = append(pieces, c)
			}
			offset += len(line)
		}
	}
	return pieces
}

// linePieces takes whole words, because single characters of a hash or of base64 stay the same by chance.
func linePieces(ours, theirs string, known []byte) (pieces []*piece) {
	if len(ours) != len(theirs) {
		start, end := differingPart(ours, theirs)
		return []*piece{{start: start, end: end, column: -1}}
	}
	for start := 0; start < len(ours); {
		end := start
		for end < len(ours) && known[end] != explainedByte &&
			(inValue(ours[end]) || ours[end] != theirs[end] || known[end] == otherByte) {
			end++
		}
		if ours[start:end] != theirs[start:end] {
			pieces = append(pieces, trimmedPiece(ours, theirs, start, end))
		}
		start = end + 1
	}
	return pieces
}

// trimmedPiece leaves out the unchanged parts of a path or URL. In base64, a slash is like any other character.
func trimmedPiece(ours, theirs string, start, end int) *piece {
	if decoded, _ := fromBase64(ours[start:end]); !isText(decoded) {
		same := commonPrefix(ours[start:end], theirs[start:end])
		start += strings.LastIndexByte(ours[start:start+same], '/') + 1
		same = commonSuffix(ours[start:end], theirs[start:end])
		if slash := strings.IndexByte(ours[end-same:end], '/'); slash >= 0 {
			end -= same - slash
		}
	}
	// Padding belongs to the encoded value, since one of another length has other padding.
	if rest := strings.TrimLeft(ours[end:], "="); rest == "" || !inWord(rest[0]) {
		end = len(ours) - len(rest)
	}
	return &piece{start: start, end: end, column: start}
}

func isText(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < '\t' || r > '~' })
}

func inValue(b byte) bool { return inWord(b) || b == '+' || b == '/' }

// differingPart returns the part of ours from the first word that differs to the last.
func differingPart(ours, theirs string) (start, end int) {
	start = commonPrefix(ours, theirs)
	end = len(ours) - commonSuffix(ours[start:], theirs[start:])
	for start > 0 && inWord(ours[start-1]) {
		start--
	}
	for end < len(ours) && inWord(ours[end]) {
		end++
	}
	return start, end
}
