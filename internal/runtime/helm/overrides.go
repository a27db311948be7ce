package helm

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/opwright/opwright/internal/format/watches"
	"github.com/opwright/opwright/internal/kube/redact"
)

// overrides are the values that watches.yaml forces on every resource.
type overrides struct {
	values map[string]any
	// asStrings is how Operator SDK passed them, which is what its releases were rendered with.
	asStrings map[string]any
	given     []override
	// secrets are the texts that came from the environment.
	secrets []string
}

type override struct {
	key   string
	value any
}

func (o *overrides) read(v watches.Value) error {
	o.values, o.asStrings = map[string]any{}, map[string]any{}
	return v.Each(func(key string, field watches.Value) error {
		value, err := o.expand(field.Data)
		if err != nil {
			return err
		}
		o.given = append(o.given, override{key, value})
		text, isText := value.(string)
		if !isText && value != nil {
			text = fmt.Sprint(value)
		}
		_ = strvals.ParseIntoString(key+"="+text, o.asStrings)
		if isText && usesSetSyntax(text, text == field.Data) {
			return strvals.ParseIntoString(key+"="+text, o.values)
		}
		if isText {
			value = strings.ReplaceAll(text, `\,`, ",")
		}
		if err := strvals.ParseIntoFile(key+"=-", o.values, func([]rune) (any, error) { return value, nil }); err != nil {
			return fmt.Errorf("not a path like a.b[0].c: %w", err)
		}
		return nil
	})
}

// usesSetSyntax reports whether text is meant as helm's --set-string reads it.
// Text from the environment is data, unless it is plainly a {a,b} list.
func usesSetSyntax(text string, literal bool) bool {
	isList := strings.HasPrefix(text, "{") && strings.HasSuffix(text, "}")
	if isList && strings.Contains(text, `"`) || !isList && !literal {
		return false
	}
	_, err := strvals.ParseString("key=" + text)
	return err == nil
}

func (o *overrides) expand(data any) (_ any, err error) {
	switch data := data.(type) {
	case string:
		return o.expandText(data)
	case json.Number:
		if whole, err := data.Int64(); err == nil {
			return whole, nil
		}
		return data.Float64()
	case []any:
		for i := 0; i < len(data) && err == nil; i++ {
			data[i], err = o.expand(data[i])
		}
	case map[string]any:
		for key := range data {
			if data[key], err = o.expand(data[key]); err != nil {
				break
			}
		}
	}
	return data, err
}

func (o *overrides) expandText(text string) (string, error) {
	env := func(name string) string {
		o.secrets = append(o.secrets, os.Getenv(name))
		return os.Getenv(name)
	}
	expanded := os.Expand(text, env)
	if !strings.Contains(text, "{{") {
		return expanded, nil
	}
	var out strings.Builder
	parsed, err := template.New("").Funcs(sprig.TxtFuncMap()).Funcs(template.FuncMap{"env": env}).Parse(expanded)
	if err == nil {
		err = parsed.Execute(&out, nil)
	}
	if err != nil {
		return "", redact.Secrets(o.secrets).Clean(err)
	}
	return out.String(), nil
}

// merge lays over on top of base. Maps merge, and anything else is replaced. Neither is changed.
func merge(base, over map[string]any) map[string]any {
	merged := make(map[string]any, len(base)+len(over))
	maps.Copy(merged, base)
	for key, value := range over {
		lower, lowerIsMap := merged[key].(map[string]any)
		if upper, isMap := value.(map[string]any); isMap && lowerIsMap {
			value = merge(lower, upper)
		}
		merged[key] = value
	}
	return merged
}
