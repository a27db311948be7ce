package kube

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// MaxWeight bounds the values of one top-level field of an object, such as its spec. A map weighs five, any other value one,
// and each a little more for the length of its path. That is about what they take in memory, in units of 100 bytes.
const MaxWeight = 50_000

const (
	mapWeight      = 5
	bytesPerWeight = 100
	// A shorter text cannot be too heavy.
	neverOversized = 4 << 10
)

// Oversized is the JSON of a top-level field that is too heavy to parse. A tenant's 1 MiB of `{"a":{}}` would take 50 MiB
// in each copy. It is this type because an unstructured object can hold no other that the API server never sends,
// and because it fails to marshal unless Unfold has seen to it.
type Oversized = json.Number

// Fold takes the oversized fields out of the JSON of an object, or of the items of a list.
// Restore puts them into what the rest was decoded to, unparsed. It is nil if there are none.
func Fold(text []byte) (rest []byte, restore func(map[string]any)) {
	if Weigh(text, MaxWeight) <= MaxWeight {
		return text, nil
	}
	var fields map[string]json.RawMessage
	// CRDs, alone or in a list, may well be this large, and no tenant can write one.
	if json.Unmarshal(text, &fields) != nil || bytes.HasPrefix(fields["kind"], []byte(`"`+CRDKind)) {
		return text, nil
	}
	var items []json.RawMessage
	if bytes.HasSuffix(fields["kind"], []byte(`List"`)) && json.Unmarshal(fields["items"], &items) == nil {
		return foldItems(fields, items)
	}
	folded := map[string]any{}
	for name, value := range fields {
		switch {
		case Weigh(value, MaxWeight) <= MaxWeight:
		case name == "metadata":
			// An update without managed fields leaves the stored ones as they are.
			var metadata map[string]json.RawMessage
			_ = json.Unmarshal(value, &metadata)
			delete(metadata, "managedFields")
			fields[name], _ = json.Marshal(metadata)
		case name != "data" && name != "binaryData":
			// Those two are flat, and so take little more than their text.
			folded[name] = Oversized(value)
			delete(fields, name)
		}
	}
	rest, _ = json.Marshal(fields)
	return rest, func(object map[string]any) { maps.Copy(object, folded) }
}

func foldItems(list map[string]json.RawMessage, items []json.RawMessage) ([]byte, func(map[string]any)) {
	restores := make([]func(map[string]any), len(items))
	for i := range items {
		items[i], restores[i] = Fold(items[i])
	}
	list["items"], _ = json.Marshal(items)
	rest, _ := json.Marshal(list)
	return rest, func(object map[string]any) {
		for i, item := range object["items"].([]any) {
			if restores[i] != nil {
				restores[i](item.(map[string]any))
			}
		}
	}
}

// Weigh returns the weight of JSON. It stops counting past a limit, and at what is not valid.
func Weigh(text []byte, limit int) (weight int) {
	if len(text) < neverOversized {
		return 0
	}
	tokens := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	// pathAt has the length of the path at each depth.
	pathAt, pathBytes := []int{0}, 0
	for weight+pathBytes/bytesPerWeight <= limit {
		depth, start := tokens.StackDepth(), tokens.InputOffset()
		within, done := tokens.StackIndex(depth)
		token, err := tokens.ReadToken()
		switch {
		case err != nil:
			return weight + pathBytes/bytesPerWeight
		case token.Kind() == '}', token.Kind() == ']':
			pathAt = pathAt[:depth]
			continue
		case within == '{' && done%2 == 0:
			pathAt[depth] = pathAt[depth-1] + int(tokens.InputOffset()-start)
			continue
		case token.Kind() == '{':
			weight += mapWeight - 1
		}
		weight, pathBytes = weight+1, pathBytes+pathAt[depth]
		if tokens.StackDepth() > depth {
			pathAt = append(pathAt, pathAt[depth])
		}
	}
	return limit + 1
}

// Unfold returns an object that marshals to the whole of it. It is the object itself unless that has oversized fields.
func Unfold(object *unstructured.Unstructured) *unstructured.Unstructured {
	whole := object
	for name, value := range object.Object {
		if text, isOversized := value.(Oversized); isOversized {
			whole = &unstructured.Unstructured{Object: maps.Clone(whole.Object)}
			whole.Object[name] = json.RawMessage(text)
		}
	}
	return whole
}
