package generated

import (
	"slices"
	"time"
)

const (
	memoryFormat = 2
	// Values that the chart no longer asks for are kept, in case a setting is turned on again, up to about this size.
	maxDormantBytes = 256 << 10
	// entryBytes is about what an entry takes beside its value.
	entryBytes = 200
)

// Memory is the lasting values of one release.
type Memory struct {
	// Format is zero in what format 1 wrote.
	Format  int     `json:"format,omitempty"`
	Entries []Entry `json:"entries,omitempty"`
	// Pins keep adopted values that could not be traced back to a draw.
	Pins []Pin `json:"pins,omitempty"`
}

// Entry is one remembered value.
type Entry struct {
	Function string `json:"function"`
	// Args is a digest. It is empty where the value does not depend on them.
	Args    string    `json:"args,omitempty"`
	Value   value     `json:"value"`
	RenewAt time.Time `json:"renewAt,omitzero"`
	Dormant bool      `json:"dormant,omitempty"`
	// Identity is nil in an entry of format 1. That has Places and Site instead, until a draw takes it.
	Identity *identity `json:"id,omitempty"`
	// Places maps each field that the value went into to the text before it there.
	Places map[string]string `json:"places,omitempty"`
	Site   string            `json:"site,omitempty"`
}

// IsZero reports whether nothing is remembered.
func (m Memory) IsZero() bool { return len(m.Entries) == 0 && len(m.Pins) == 0 }

// IsFormat1 reports whether the values are known only by their fields, and not yet by their owners.
func (m Memory) IsFormat1() bool { return m.Format == 0 && !m.IsZero() }

// RenewAt is when the first certificate in use is due, or zero.
func (m Memory) RenewAt() (first time.Time) {
	for _, e := range m.Entries {
		if !e.Dormant && !e.RenewAt.IsZero() && (first.IsZero() || e.RenewAt.Before(first)) {
			first = e.RenewAt
		}
	}
	return first
}

// WithoutDue forgets the certificates that are due for renewal.
func (m Memory) WithoutDue(now time.Time) Memory {
	m.Entries = filter(m.Entries, func(e Entry) bool { return e.RenewAt.IsZero() || now.Before(e.RenewAt) })
	return m
}

// Texts returns the remembered strings, so that they can be kept out of messages.
func (m Memory) Texts() []string {
	var all []string
	for _, e := range m.Entries {
		all = append(all, texts(e.Function, e.Value)...)
	}
	return all
}

// kindOf is the same for functions whose values can stand for each other.
func kindOf(function string) string {
	if generators[function] == token {
		return "token"
	}
	return function
}

// keepUnclaimed returns the entries that no draw took. One is still in use if the chart copied it from the cluster.
// The entries that were in use most lately come first, so the oldest are the ones to be dropped.
func keepUnclaimed(entries []*Entry, output *view) (kept []Entry) {
	var values finder[*Entry]
	for _, e := range entries {
		for _, text := range texts(e.Function, e.Value) {
			values.add(text, e)
		}
	}
	shown := map[*Entry]bool{}
	for _, text := range output.text {
		for h := range values.find(text) {
			shown[h.tag] = true
		}
	}
	dormantBytes := 0
	for _, e := range entries {
		entry := *e
		entry.Dormant = !shown[e]
		if entry.Dormant {
			dormantBytes += entryBytes + len(e.Value)
		}
		if !entry.Dormant || dormantBytes <= maxDormantBytes {
			kept = append(kept, entry)
		}
	}
	return slices.Clip(kept)
}
