package generated

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// itemKind says how much an item's name proves. Stored identities hold these letters.
type itemKind byte

const (
	// named is an item that is another item if it has another name.
	named itemKind = 'n'
	// unnamed is an item that has no sure name. With another name, it may be the same item after an edit.
	unnamed itemKind = 'u'
	// counted is an item of which only the position is known, as in a range over `until 3`.
	counted itemKind = 'c'
)

var (
	// The first of namingFields that a map has is its name.
	namingFields = []string{"name", "username", "userName", "user", "login", "id"}
	// A map without those goes by the first of likelyNames, or of the fields that end in one of nameEndings.
	likelyNames = []string{"email", "account", "key", "database", "db", "hostname", "host"}
	nameEndings = []string{"Name", "_name", "Id", "ID", "_id"}
)

// An item may be very large or contain itself, so only so much of it is read.
const (
	maxContentDepth = 4
	maxContentBytes = 2048
)

// item is what one turn of a loop is about.
type item struct {
	kind itemKind
	name string
	// content tells apart the items of a list that have the same name. It is empty where the name says it all.
	content  string
	position int
	// spellings has the texts by which the output may name the item.
	spellings []string
	loop      *loop
}

// loop is one execution of a range.
type loop struct {
	over reflect.Value
	turn int
	// items is filled at the first draw, since most loops make none.
	items []*item
	ids   map[string]bool
}

func (l *loop) item() *item {
	if _, isCount := countOf(l.over); l.items == nil && !isCount {
		l.items = l.describe()
	}
	// A loop over numbers has no list of items.
	if l.turn >= len(l.items) {
		return &item{kind: counted, position: l.turn, loop: l}
	}
	return l.items[l.turn]
}

// countOf returns the turns of a loop over a number, or over the numbers that `until` gives.
func countOf(over reflect.Value) (turns int, isCount bool) {
	switch {
	case over.CanInt():
		return int(over.Int()), true
	case over.Kind() == reflect.Slice && over.Type().Elem().Kind() == reflect.Int:
		return over.Len(), true
	}
	return 0, false
}

// has reports whether the loop goes over the item that was stored under an id.
func (l *loop) has(id string) bool {
	if l.ids == nil {
		l.ids = map[string]bool{}
		for _, it := range l.items {
			l.ids[it.id()] = true
		}
	}
	return l.ids[id]
}

// id is how the item is stored: its kind, and then its position or the digest of its name.
func (it *item) id() string {
	if it.kind == counted {
		return string(counted) + strconv.Itoa(it.position)
	}
	return string(it.kind) + short(it.name)
}

func (it *item) isSpelledIn(words string) bool {
	return slices.ContainsFunc(it.spellings, func(name string) bool { return hasWords(words, name) })
}

func (l *loop) describe() (items []*item) {
	switch l.over.Kind() {
	case reflect.Map:
		for _, key := range sortedKeys(l.over) {
			name, _ := scalar(key)
			items = append(items, &item{kind: named, name: name, spellings: []string{name}})
		}
	case reflect.Slice, reflect.Array:
		for _, element := range l.over.Seq2() {
			items = append(items, describeElement(concrete(element)))
		}
	}
	for i, it := range items {
		it.position, it.loop = i, l
	}
	separateNamesakes(items)
	dropSharedSpellings(items)
	return items
}

// separateNamesakes makes items that share a name go by their content, and equal items by their order.
func separateNamesakes(items []*item) {
	names, copies := map[string]int{}, map[string]int{}
	for _, it := range items {
		names[it.name]++
	}
	for _, it := range items {
		if it.kind == counted || names[it.name] == 1 {
			continue
		}
		whole, copyNumber := it.name+it.content, ""
		if copies[whole] > 0 {
			copyNumber = "#" + strconv.Itoa(copies[whole])
		}
		copies[whole]++
		it.name = whole + copyNumber
		if it.content != "" {
			it.kind, it.content = unnamed, it.content+copyNumber
			it.spellings = append(it.spellings, stringsIn(it.loop.over.Index(it.position))...)
		}
	}
}

// dropSharedSpellings leaves each item the spellings that mean no other.
func dropSharedSpellings(items []*item) {
	users := map[string]int{}
	for _, it := range items {
		for spelling := range count(it.spellings) {
			users[spelling]++
		}
	}
	for _, it := range items {
		it.spellings = filter(it.spellings, func(spelling string) bool { return users[spelling] == 1 })
	}
}

func describeElement(element reflect.Value) *item {
	if text, isScalar := scalar(element); isScalar {
		// A template or a document, as in a list of extra manifests, is not a name. It changes with any edit.
		if strings.Contains(text, "{{") || strings.Contains(text, "\n") {
			return &item{kind: counted}
		}
		// An item such as "bob:readonly" is often split by the template.
		first, _, _ := strings.Cut(text, ":")
		return &item{kind: named, name: text, spellings: []string{text, first}}
	}
	var content strings.Builder
	writeContent(&content, element, 0)
	it := &item{kind: named, content: content.String(), spellings: fieldTexts(element, namingFields)}
	if len(it.spellings) == 0 {
		it.spellings = fieldTexts(member(element, "metadata"), namingFields[:1])
	}
	if len(it.spellings) > 0 {
		it.name = it.spellings[0]
		return it
	}
	if strings.Contains(it.content, "{{") {
		return &item{kind: counted}
	}
	return describeUnnamed(element, it.content)
}

func describeUnnamed(element reflect.Value, content string) *item {
	it := &item{kind: unnamed, name: content, content: content}
	fields := slices.Clone(likelyNames)
	if element.Kind() == reflect.Map {
		for _, key := range sortedKeys(element) {
			if slices.ContainsFunc(nameEndings, func(ending string) bool { return strings.HasSuffix(key.String(), ending) }) {
				fields = append(fields, key.String())
			}
		}
	}
	if names := fieldTexts(element, fields); len(names) > 0 {
		it.name, it.spellings = names[0], names
	}
	it.spellings = append(it.spellings, stringsIn(element)...)
	return it
}

// stringsIn returns the strings that a map or list holds directly.
func stringsIn(element reflect.Value) (texts []string) {
	element = concrete(element)
	if element.Kind() != reflect.Map && element.Kind() != reflect.Slice {
		return nil
	}
	for _, part := range element.Seq2() {
		if part := concrete(part); part.Kind() == reflect.String {
			texts = append(texts, part.String())
		}
	}
	slices.Sort(texts)
	return texts
}

func fieldTexts(element reflect.Value, fields []string) (texts []string) {
	for _, name := range fields {
		if text, _ := scalar(member(element, name)); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

func writeContent(content *strings.Builder, v reflect.Value, depth int) {
	if depth > maxContentDepth || content.Len() > maxContentBytes {
		return
	}
	v = concrete(v)
	switch v.Kind() {
	case reflect.Map:
		for _, key := range sortedKeys(v) {
			writeContent(content, key, depth+1)
			writeContent(content, v.MapIndex(key), depth+1)
		}
	case reflect.Slice:
		for _, element := range v.Seq2() {
			writeContent(content, element, depth+1)
		}
	default:
		text, _ := scalar(v)
		content.WriteString(text)
	}
	content.WriteByte(0)
}

// sortedKeys is in the order in which a template ranges over a map.
func sortedKeys(m reflect.Value) []reflect.Value {
	return slices.SortedFunc(m.Seq(), func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
}

func concrete(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Interface || v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	return v
}

func member(m reflect.Value, key string) reflect.Value {
	m = concrete(m)
	if m.Kind() != reflect.Map || m.Type().Key() != reflect.TypeFor[string]() {
		return reflect.Value{}
	}
	return m.MapIndex(reflect.ValueOf(key))
}

// scalar spells a whole number alike whether it was read as an integer or as a float.
func scalar(v reflect.Value) (text string, isScalar bool) {
	v = concrete(v)
	switch {
	case v.Kind() == reflect.String:
		return v.String(), true
	case v.CanFloat():
		return strconv.FormatFloat(v.Float(), 'f', -1, 64), true
	case v.CanInt(), v.CanUint(), v.Kind() == reflect.Bool:
		return fmt.Sprint(v), true
	}
	return "", false
}
