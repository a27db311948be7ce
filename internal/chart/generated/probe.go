package generated

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
)

// These bound the renders that go into telling exactly which draws a piece with several of them depends on.
const (
	fewDraws         = 3
	maxMixedBits     = 5
	maxChecksumBits  = 3
	maxSingleRenders = 48
)

// probe finds where draws land by giving them other values. The number of renders grows with the logarithm of theirs.
func (v *survey) probe(draws []*draw) error {
	// Draws that share a piece are mostly neighbours. One from outside a loop is not, so each depth goes by itself.
	byDepth := map[int][]*draw{}
	for _, d := range filter(draws, func(d *draw) bool { return !d.probed }) {
		d.probed = true
		byDepth[len(d.origin.items)] = append(byDepth[len(d.origin.items)], d)
	}
	for _, depth := range slices.Sorted(maps.Keys(byDepth)) {
		p := &prober{survey: v, group: byDepth[depth], variations: variations{v, map[variant]value{}}}
		if err := p.run(); err != nil {
			return err
		}
	}
	v.layOut()
	return nil
}

// prober finds the landings of one group of draws.
type prober struct {
	survey     *survey
	group      []*draw
	variations variations
	// allChanged is the output with every draw of the group changed.
	allChanged *view
}

func (p *prober) run() error {
	t, err := p.variations.render(setOf(p.group))
	if err != nil {
		return err
	}
	p.survey.forgetDrawnItems(t)
	p.allChanged = look(t.output)
	pieces := p.survey.changedPieces(p.allChanged, p.group)
	if len(pieces) == 0 {
		return nil
	}
	if err := p.readCodes(pieces); err != nil {
		return err
	}
	var open, wide []*piece
	for _, c := range pieces {
		mixed := bits.OnesCount(c.mixed)
		if mixed > maxMixedBits || mixed > maxChecksumBits && c.spot.forcesRollout() {
			wide = append(wide, c)
			continue
		}
		c.suspects = p.suspects(c)
		// Two suspects and a mixed bit mean that the piece depends on both.
		if len(c.suspects) == 1 || len(c.suspects) == 2 && len(p.group) > fewDraws {
			c.landAll(probed)
			continue
		}
		open = append(open, c)
	}
	if err := p.trySingly(open); err != nil {
		return err
	}
	p.landPossibly(wide)
	return nil
}

func setOf(draws []*draw) map[*draw]bool {
	set := make(map[*draw]bool, len(draws))
	for _, d := range draws {
		set[d] = true
	}
	return set
}

// code is the Gray code of a draw's index. Neighbours differ in one bit, so a piece made of them has few suspects.
func code(index int) uint { return uint(index ^ index>>1) }

func indexOf(code uint) (index int) {
	for ; code > 0; code >>= 1 {
		index ^= int(code)
	}
	return index
}

// readCodes renders once for each bit, changing the draws whose code has it. A piece that stays as it was depends on
// no such draw, and a piece that turns out as in allChanged depends only on such draws. Otherwise the bit is mixed.
func (p *prober) readCodes(pieces []*piece) error {
	width := bits.Len(uint(len(p.group) - 1))
	if len(p.group) <= fewDraws {
		for _, c := range pieces {
			c.mixed = 1<<width - 1
		}
		return nil
	}
	for bit := uint(1); bit < 1<<width; bit <<= 1 {
		changed := map[*draw]bool{}
		for i, d := range p.group {
			changed[d] = code(i)&bit != 0
		}
		t, err := p.variations.render(changed)
		if err != nil {
			return err
		}
		output := look(t.output)
		for _, c := range pieces {
			switch c.in(output) {
			case c.in(p.survey.view):
			case c.in(p.allChanged):
				c.ones |= bit
			default:
				c.mixed |= bit
			}
		}
	}
	return nil
}

// suspects returns the draws whose codes agree with what a piece showed.
func (p *prober) suspects(c *piece) (draws []*draw) {
	for free := c.mixed; ; free = (free - 1) & c.mixed {
		if i := indexOf(c.ones | free); i < len(p.group) {
			draws = append(draws, p.group[i])
		}
		if free == 0 {
			return draws
		}
	}
}

// trySingly changes at most one suspect of each piece in a render, so that a change of the piece is due to that one.
func (p *prober) trySingly(pieces []*piece) error {
	suspectIn := map[*draw][]*piece{}
	for _, c := range pieces {
		for _, d := range c.suspects {
			suspectIn[d] = append(suspectIn[d], c)
		}
	}
	for round := 0; len(suspectIn) > 0 && round < maxSingleRenders; round++ {
		tried, changed := map[*piece]*draw{}, map[*draw]bool{}
		for _, d := range p.group {
			if suspectIn[d] == nil || slices.ContainsFunc(suspectIn[d], func(c *piece) bool { return tried[c] != nil }) {
				continue
			}
			for _, c := range suspectIn[d] {
				tried[c] = d
			}
			changed[d] = true
			delete(suspectIn, d)
		}
		t, err := p.variations.render(changed)
		if err != nil {
			return err
		}
		output := look(t.output)
		for _, c := range pieces {
			if tried[c] != nil && c.in(output) != c.in(p.survey.view) {
				c.land(tried[c], probed)
			}
		}
	}
	for d, untried := range suspectIn {
		for _, c := range untried {
			c.land(d, possible)
		}
	}
	return nil
}

// landPossibly deals with pieces that depend on many draws, such as a checksum of them all. A draw that is known to
// land nowhere else is taken to land in one of them. Fields that must last come first, so that an error keeps a value.
func (p *prober) landPossibly(pieces []*piece) {
	rank := func(c *piece) int {
		if c.spot.isTransient() {
			return bits.UintSize + bits.OnesCount(c.mixed)
		}
		return bits.OnesCount(c.mixed)
	}
	slices.SortStableFunc(pieces, func(a, b *piece) int { return cmp.Compare(rank(a), rank(b)) })
	for i, d := range p.group {
		if len(d.landings) > 0 {
			continue
		}
		if at := slices.IndexFunc(pieces, func(c *piece) bool { return code(i)&^c.mixed == c.ones }); at >= 0 {
			pieces[at].land(d, possible)
		}
	}
}
