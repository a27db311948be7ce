package generate

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestChartSchemaBecomesStructural(t *testing.T) {
	const open = "nullable: true, x-kubernetes-preserve-unknown-fields: true"
	for property, want := range map[string]string{
		`{"type": "integer", "minimum": 1, "default": 2}`:   "{type: integer, minimum: 1, nullable: true}",
		`{"type": ["string", "null"]}`:                      "{type: string, nullable: true}",
		`{"type": ["string", "integer"]}`:                   "{" + open + "}",
		`{"type": "string", "pattern": "(?=lookahead)"}`:    "{type: string, nullable: true}",
		`{"type": "string", "enum": ["a"]}`:                 "{type: string, nullable: true, enum: [a]}",
		`{"type": ["string", "null"], "enum": ["a", null]}`: "{type: string, nullable: true}",
		`{"type": "array"}`:                                 "{type: array, nullable: true, items: {" + open + "}}",
		`{"type": "object", "required": ["a"]}`:             "{type: object, " + open + "}",
		`{"$ref": "#/properties/it"}`:                       "{" + open + "}",
		`{"$ref": "https://example.com/schema.json"}`:       "{" + open + "}",
	} {
		spec, err := fromJSONSchema([]byte(`{"properties": {"it": `+property+`}}`), nil)
		if err != nil {
			t.Fatal(err)
		}
		got, _ := json.Marshal(spec["properties"].(object)["it"])
		if wanted, _ := yaml.YAMLToJSON([]byte(want)); string(got) != string(wanted) {
			t.Errorf("%s gives %s, want %s", property, got, wanted)
		}
	}
}

func TestANullInValuesFitsTheSchema(t *testing.T) {
	const choice = `{"type": "string", "enum": ["a"]}`
	spec, err := fromJSONSchema([]byte(`{"properties": {"set": `+choice+`, "list": {"type": "array", "items": {"type": "object", "properties": {"unset": `+choice+`}}}}}`),
		object{"set": "a", "list": []any{object{"unset": nil}}, "unlisted": object{"unset": nil}})
	if text, _ := json.Marshal(spec); err != nil || strings.Count(string(text), "enum") != 1 || !strings.Contains(string(text), `"set":{"enum"`) {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestExplodingSchemaStaysSmall(t *testing.T) {
	var levels []string
	for i := range 40 {
		next := fmt.Sprintf(`{"$ref": "#/$defs/%d"}`, i+1)
		levels = append(levels, fmt.Sprintf(`"%d": {"type": "object", "properties": {"a": %[2]s, "b": %[2]s, "c": %[2]s}}`, i, next))
	}
	spec, err := fromJSONSchema([]byte(`{"$ref": "#/$defs/0", "$defs": {`+strings.Join(levels, ",")+`}}`), nil)
	if text, _ := json.Marshal(spec); err != nil || len(text) > maxSchemaBytes || spec["properties"] == nil {
		t.Errorf("got %d bytes, %v", len(text), err)
	}
}
