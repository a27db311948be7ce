package apply

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// Item is something that another writer added to a list which the author sets.
type Item struct {
	// List is the list's path.
	List string `json:"list"`
	// Name is the item's own or, if it has none, a digest of its content.
	Name string `json:"name"`
}

func (i Item) String() string { return i.List + "[" + i.Name + "]" }

// list returns the wanted items in their order, and those of others that are to be kept in their places.
func (m *merger) list(path string, before, want, live []any) []any {
	foreign := foreignItems(path, before, want, live)
	own := make([]any, 0, len(live))
	for i, item := range live {
		if _, isForeign := foreign[i]; !isForeign {
			own = append(own, item)
		}
	}
	next := m.items(path, before, want, own)
	for i := range live {
		item, isForeign := foreign[i]
		switch {
		case !isForeign:
		case m.keep(item):
			next = slices.Insert(next, min(i, len(next)), live[i])
		default:
			m.removed = append(m.removed, item)
		}
	}
	return next
}

// items takes each wanted item from its live self where that is known for certain, so that it keeps what the server
// assigned and what others added within it. Any other is written afresh, and gets its defaults anew.
func (m *merger) items(path string, before, want, live []any) []any {
	earlierNames, wantedNames, liveNames := byName(before), byName(want), byName(live)
	// Items without a name are known by their position, and only while the list is as the author left it.
	intact, taken := satisfies(live, before), make([]bool, len(before))
	next := make([]any, len(want))
	for i, item := range want {
		name := nameOf(item)
		if len(wantedNames[name]) == 1 && len(liveNames[name]) == 1 && len(earlierNames[name]) <= 1 {
			next[i] = m.value(path+"["+name+"]", at(earlierNames[name], 0), item, liveNames[name][0])
			continue
		}
		next[i] = plain(item, false)
		for offset := 0; intact && offset < len(before); offset++ {
			// The search starts at the item's own position, where it most often is.
			if j := (i + offset) % len(before); !taken[j] && reflect.DeepEqual(before[j], item) {
				next[i], taken[j] = live[j], true
				break
			}
		}
	}
	return next
}

// foreignItems finds, by position, what has made a list longer than its author did. An item that was only edited is not one.
func foreignItems(path string, before, want, live []any) map[int]Item {
	if len(live) <= len(before) {
		return nil
	}
	authored := slices.Concat(before, want)
	names, found := byName(authored), map[int]Item{}
	for i, item := range live {
		name := nameOf(item)
		if names[name] != nil || name == "" && slices.ContainsFunc(authored, func(own any) bool { return satisfies(item, own) }) {
			continue
		}
		if name == "" {
			text, _ := json.Marshal(item)
			name = fmt.Sprintf("#%08x", uint32(xxhash.Sum64(text)))
		}
		found[i] = Item{strings.TrimPrefix(path, "."), name}
	}
	return found
}

func nameOf(item any) string {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}

func byName(list []any) map[string][]any {
	items := map[string][]any{}
	for _, item := range list {
		if name := nameOf(item); name != "" {
			items[name] = append(items[name], item)
		}
	}
	return items
}
