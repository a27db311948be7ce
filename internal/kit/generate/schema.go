package generate

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

type object = map[string]any

const (
	preserveUnknown = "x-kubernetes-preserve-unknown-fields"
	// `kubectl apply` keeps a copy of an object in an annotation, of at most 256 KiB.
	maxSchemaBytes = 200 << 10
	maxSchemaDepth = 12
	maxSchemaNodes = 20_000
)

func anyObject() object { return object{"type": "object", preserveUnknown: true} }

// fromJSONSchema gives a structural schema that accepts all that the chart's does. The operator checks the rest.
//
// Nothing is required or defaulted, since values.yaml does that, and null is allowed, since it removes a default.
// But Kubernetes never finds null in an enum, so a field that the chart expects to be null has none.
func fromJSONSchema(text []byte, defaults object) (object, error) {
	if len(text) == 0 {
		return anyObject(), nil
	}
	var root any
	if err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &root); err != nil {
		return nil, err
	}
	// Values are a map, whether the schema says so or not.
	if fields, ok := root.(object); ok {
		fields["type"] = "object"
	}
	for depth := maxSchemaDepth; ; depth-- {
		c := &schemaConverter{root: root}
		spec := c.convert(root, depth, nil)
		spec["type"], spec[preserveUnknown] = "object", true
		dropEnumsOfNulls(spec, defaults)
		if size, _ := json.Marshal(spec); len(size) <= maxSchemaBytes && c.nodes <= maxSchemaNodes || depth == 0 {
			return spec, nil
		}
	}
}

func dropEnumsOfNulls(schema object, value any) {
	switch value := value.(type) {
	case nil:
		delete(schema, "enum")
	case object:
		properties, _ := schema["properties"].(object)
		for name := range value {
			property, _ := properties[name].(object)
			dropEnumsOfNulls(property, value[name])
		}
	case []any:
		items, _ := schema["items"].(object)
		for _, item := range value {
			dropEnumsOfNulls(items, item)
		}
	}
}

type schemaConverter struct {
	root  any
	nodes int
}

// convert follows a reference into the same file, unless it is among those being followed.
func (c *schemaConverter) convert(node any, depth int, following []string) object {
	from, _ := node.(object)
	to := object{"nullable": true}
	if ref, ok := from["$ref"].(string); ok && !slices.Contains(following, ref) && strings.HasPrefix(ref, "#") {
		to = c.convert(c.resolve(ref), depth, append(slices.Clip(following), ref))
	} else {
		c.nodes++
		c.constrain(to, from, depth, following)
	}
	if description, ok := from["description"].(string); ok && description != "" {
		to["description"] = description
	}
	return to
}

func (c *schemaConverter) resolve(ref string) any {
	node := c.root
	for _, key := range strings.Split(ref, "/")[1:] {
		fields, _ := node.(object)
		node = fields[strings.NewReplacer("~1", "/", "~0", "~").Replace(key)]
	}
	return node
}

func (c *schemaConverter) constrain(to, from object, depth int, following []string) {
	kind := soleType(from["type"])
	if depth == 0 || c.nodes > maxSchemaNodes {
		from = nil
	}
	switch to["type"] = kind; kind {
	case "object":
		properties := object{}
		listed, _ := from["properties"].(object)
		for name, property := range listed {
			properties[name] = c.convert(property, depth-1, following)
		}
		if to[preserveUnknown] = true; len(properties) > 0 {
			to["properties"] = properties
		}
	case "array":
		to["items"] = c.convert(from["items"], max(0, depth-1), following)
		copyNumbers(to, from, "minItems", "maxItems")
	case "string", "integer", "number", "boolean":
		copyNumbers(to, from, "minimum", "maximum", "minLength", "maxLength")
		if values, ok := from["enum"].([]any); ok && !slices.Contains(values, nil) {
			to["enum"] = values
		}
		if pattern, ok := from["pattern"].(string); ok {
			if _, err := regexp.Compile(pattern); err == nil {
				to["pattern"] = pattern
			}
		}
	default:
		delete(to, "type")
		to[preserveUnknown] = true
	}
}

// soleType is empty if there is a choice of types other than null, which a CRD cannot express.
func soleType(given any) string {
	if several, ok := given.([]any); ok {
		if several = slices.DeleteFunc(slices.Clone(several), func(t any) bool { return t == "null" }); len(several) == 1 {
			given = several[0]
		}
	}
	kind, _ := given.(string)
	return kind
}

func copyNumbers(to, from object, keys ...string) {
	for _, key := range keys {
		if number, ok := from[key].(float64); ok {
			to[key] = number
		}
	}
}
