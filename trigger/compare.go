package trigger

import (
	"encoding/binary"
	"slices"
	"strings"
	"unique"

	"github.com/cespare/xxhash/v2"
)

// Changed lists the paths at which two objects differ.
func Changed(before, after Fields) []string {
	var paths []string
	pairs(before, after, func(a, b field) {
		if a.digest != b.digest {
			paths = append(paths, a.path.Value())
		}
	})
	return paths
}

// At returns the object's digests at the paths of mask, including the fact
// that it lacks some. Comparing two such views ignores all other fields.
func (f Fields) At(mask Fields) Fields {
	view := slices.Clone(mask)
	for i := range view {
		view[i].digest = f.find(view[i].path)
	}
	return view
}

// Drifted lists the paths of want at which the object differs. Fields that want does not have are ignored.
func (f Fields) Drifted(want Fields) []string {
	var paths []string
	for _, w := range want {
		if f.find(w.path) != w.digest {
			paths = append(paths, w.path.Value())
		}
	}
	return paths
}

// Has reports whether the field at path holds value.
func (f Fields) Has(path string, value any) bool { return f.find(unique.Make(path)) == digest(value) }

// Sets reports whether there is a field at path.
func (f Fields) Sets(path string) bool { return f.find(unique.Make(path)) != absent }

// HasBelow reports whether there are fields below path, as there are for a list.
func (f Fields) HasBelow(path string) bool {
	return slices.ContainsFunc(f, func(x field) bool { return x.path.Value() != path && Within(x.path.Value(), path) })
}

// Filter returns the fields whose paths count.
func (f Fields) Filter(counts func(path string) bool) Fields {
	return slices.DeleteFunc(slices.Clone(f), func(x field) bool { return !counts(x.path.Value()) })
}

// Digest stands for all the fields, and is the same in every process.
func (f Fields) Digest() uint64 {
	sum := xxhash.New()
	for _, x := range f {
		_, _ = sum.WriteString(x.path.Value())
		_, _ = sum.Write(binary.BigEndian.AppendUint64(nil, x.digest))
	}
	return sum.Sum64()
}

func (f Fields) find(path unique.Handle[string]) uint64 {
	if i, found := slices.BinarySearchFunc(f, field{path: path}, byPath); found {
		return f[i].digest
	}
	return absent
}

// pairs visits each path of either object once, with both digests.
func pairs(a, b Fields, visit func(a, b field)) {
	for len(a) > 0 || len(b) > 0 {
		switch {
		case len(b) == 0 || len(a) > 0 && byPath(a[0], b[0]) < 0:
			visit(a[0], field{a[0].path, absent})
			a = a[1:]
		case len(a) == 0 || byPath(a[0], b[0]) > 0:
			visit(field{b[0].path, absent}, b[0])
			b = b[1:]
		default:
			visit(a[0], b[0])
			a, b = a[1:], b[1:]
		}
	}
}

// Within reports whether path is parent or lies below it.
func Within(path, parent string) bool {
	rest, found := strings.CutPrefix(path, parent)
	return found && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
