package generated_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func parse(t *testing.T, text string) (v values) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func each(lines ...string) string {
	return secret("fixed: text", "{{- range $i, $u := .Values.users }}", strings.Join(lines, "\n  "), "{{- end }}")
}

func TestAnItemKeepsItsValue(t *testing.T) {
	const byPosition = "p{{ $i }}: {{ randAlphaNum 16 | quote }}"
	for name, c := range map[string]struct{ template, before, after, was, is string }{
		"a map with another role, moved": {
			each(byPosition), "[{user: a, role: x}]", "[{user: b}, {user: a, role: z}]", "p0", "p1",
		},
		"a map without a name, moved": {each(byPosition), "[{size: 1}]", "[{size: 2}, {size: 1}]", "p0", "p1"},
		"a map without a name that its key spells out, edited": {
			each("{{ .tier }}: {{ uuidv4 }}"), "[{tier: gold, size: 1}]", "[{tier: gold, size: 2}]", "gold", "gold",
		},
		"a map whose name is only for show": {
			each("{{ .username }}: {{ uuidv4 }}"), "[{name: Al, username: al}]", "[{name: Alice, username: al}]", "al", "al",
		},
		"one of two maps with the same name": {
			each(byPosition), "[{user: a, host: x}, {user: a, host: z}]", "[{user: a, host: z}]", "p1", "p0",
		},
		"one of two maps with the same name in other namespaces, edited": {
			each("{{ .namespace }}: {{ uuidv4 }}"),
			"[{name: a, namespace: x}, {name: a, namespace: z}]",
			"[{name: a, namespace: x, size: 1}, {name: a, namespace: z}]", "x", "x",
		},
		"one of two maps that share what the Secret is named": {
			each(byPosition), "[{name: a, user: s}, {name: b, user: s}]", "[{name: b, user: s}, {name: a, user: s}]", "p0", "p1",
		},
		"a time for all items": {each(`{{ . }}: t{{ now | date "150405.000000000" }}`), "[a, b]", "[c, b]", "b", "b"},
		"a value for all items that is drawn in the first turn": {
			`{{ $p := "" }}` + each("{{ if not $p }}{{ $p = uuidv4 }}{{ end }}{{ . }}: {{ $p }}"), "[a, b]", "[c, b]", "b", "b",
		},
		"an item that is listed again": {each(byPosition), "[a]", "[a, a]", "p0", "p0"},
		"an edited template in a list": {
			each("{{ tpl . $ }}"), `["a: x{{ randAlphaNum 16 }}"]`, `["b: z", "a: x{{ randAlphaNum 32 }}"]`, "a", "a",
		},
		"a number that counts a list": {
			secret("{{- range $i := until (len .Values.users) }}", byPosition, "{{- end }}"), "[a]", "[b, a]", "p0", "p1",
		},
		"an item that is drawn itself": {
			secret("{{- range $i, $p := list (randAlphaNum 16) (randAlpha 9 | sha1sum) }}", byPosition, "{{- end }}"),
			"[]", "[]", "p1", "p1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRelease(t, single(c.template))
			before := r.apply(parse(t, "users: "+c.before))["s/"+c.was]
			if after := r.apply(parse(t, "users: "+c.after))["s/"+c.is]; after != before || before == "" {
				t.Errorf("%q became %q", before, after)
			}
		})
	}
}

func TestANewChartVersionKeepsItsFields(t *testing.T) {
	for name, versions := range map[string][2]string{
		"both halves of a token are longer": {
			secret(`a: {{ printf "%s.%s" (randAlpha 6 | lower) (randAlpha 9 | lower) }}`),
			secret(`a: {{ printf "%s.%s" (randAlpha 7 | lower) (randAlpha 20 | lower) }}`),
		},
		"one draw becomes two": {
			"{{ $p := uuidv4 }}" + secret("a: {{ $p }}", "b: {{ $p }}"), secret("a: {{ uuidv4 }}", "b: {{ uuidv4 }}"),
		},
		"a loop is put around the calls": {
			secret("a: {{ uuidv4 }}", "b: {{ uuidv4 }}"),
			secret(`{{- range list "b" "a" }}`, "{{ . }}: {{ uuidv4 }}", "{{- end }}"),
		},
		"the call moves into a helper that is called twice": {
			secret("a: x{{ randAlphaNum 14 }}-{{ randAlphaNum 14 }}"),
			helper + secret(`a: x{{ include "helper" . }}-{{ include "helper" . }}`),
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRelease(t, single(versions[0]))
			before := r.apply(nil)
			r.load(files{"templates/renamed.yaml": versions[1]})
			sameFields(t, before, r.apply(nil))
		})
	}
}

func TestOneSettingDoesNotTakeTheValueOfAnother(t *testing.T) {
	r := newRelease(t, single(secret(`file: "{{ if .Values.a }}a={{ uuidv4 }}{{ else }}b={{ uuidv4 }}{{ end }}"`)))
	a := r.apply(values{"a": true})["s/file"]
	allDiffer(t, a[2:], r.apply(nil)["s/file"][2:])
	equal(t, "the first setting's value", r.apply(values{"a": true})["s/file"], a)
}

func TestAValueStaysInItsNamespace(t *testing.T) {
	r := newRelease(t, single(strings.Replace(secret("a: {{ uuidv4 }}"), "name: s", "name: s, namespace: {{ .Values.in }}", 1)))
	first := r.apply(values{"in": releaseNamespace})["home/s/a"]
	allDiffer(t, first, r.apply(values{"in": "other"})["other/s/a"])
	r.load(single(secret("a: {{ uuidv4 }}")))
	equal(t, "the value in the release's namespace", r.apply(nil)["s/a"], first)
}

func TestAliasesDoNotShareAValueThroughOneName(t *testing.T) {
	source := format1Chart(t)
	delete(source, "templates/secret.yaml")
	source["charts/db/templates/secret.yaml"] = secret("a: {{ uuidv4 }}")
	r := newRelease(t, source)
	blog := r.apply(parse(t, "shop: {enabled: false}"))["s/a"]
	allDiffer(t, blog, r.apply(parse(t, "blog: {enabled: false}"))["s/a"])
	equal(t, "the first alias's value", r.apply(parse(t, "shop: {enabled: false}"))["s/a"], blog)
}

func TestADoubtIsForTheUserToDecide(t *testing.T) {
	r := newRelease(t, single(each("p{{ $i }}: {{ randAlphaNum 16 | quote }}")))
	before := r.apply(parse(t, "users: [{size: 1}, {size: 2}]"))
	edited := parse(t, "users: [{size: 1}, {size: 3}]")
	err := r.try(edited, nil)
	says := func(text string) bool { return strings.Contains(err.Error(), text) }
	if !isDoubt(err) || !says("Secret s, key p1") || !says("opwright.io/redraw: s/p1") {
		t.Fatalf("an item that was either edited or replaced gives %v", err)
	}
	r.redraw = []string{"s/p0", "s/p1"}
	after := r.apply(edited)
	equal(t, "the value that was not in doubt", after["s/p0"], before["s/p0"])
	allDiffer(t, before["s/p1"], after["s/p1"])
	equal(t, "the fields drawn anew", strings.Join(r.last.Drawn, "; "), "Secret s, key p1")
	sameFields(t, after, r.apply(edited))
}

func TestTheseAreInDoubt(t *testing.T) {
	const shared = `{{ $p := "" }}{{ range .Values.users }}{{ if not $p }}{{ $p = uuidv4 }}{{ end }}{{ end }}`
	for name, versions := range map[string][2]string{
		"two draws become one": {
			secret("a: {{ uuidv4 }}", "b: {{ uuidv4 }}"), "{{ $p := uuidv4 }}" + secret("a: {{ $p }}", "b: {{ $p }}"),
		},
		"a value without a label gets a twin": {
			secret("a: {{ randAlpha 9 }}.{{ randAlpha 9 }}"), secret("a: {{ uuidv4 }}.{{ uuidv4 }}.{{ uuidv4 }}"),
		},
		"a value for all is drawn for another": {shared + secret("a: {{ $p }}"), shared + secret("a: {{ $p }}")},
	} {
		r := newRelease(t, single(versions[0]))
		r.apply(parse(t, "users: [a]"))
		r.load(single(versions[1]))
		if err := r.try(parse(t, "users: [b, a]"), nil); !isDoubt(err) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestDrawnNamesEachFieldWithANewValue(t *testing.T) {
	r := newRelease(t, single(secret("old: {{ uuidv4 }}")))
	r.apply(nil)
	r.load(single("{{ $p := uuidv4 }}{{ $unused := uuidv4 }}" +
		secret("old: {{ uuidv4 }}", "b: {{ $p }}", "a: x{{ sha1sum $p }}")))
	r.apply(nil)
	equal(t, "the fields drawn anew", strings.Join(r.last.Drawn, "; "), "Secret s, key a; Secret s, key b")
}

func TestAValueThatTheChartLooksUpComesBack(t *testing.T) {
	r := newRelease(t, single(`{{ $old := (lookup "v1" "Secret" "" "s").stringData }}`+
		secret("a: {{ if $old }}{{ $old.a }}{{ else }}{{ uuidv4 }}{{ end }}")))
	before := r.apply(nil)
	sameFields(t, before, r.apply(nil))
	r.last = nil
	sameFields(t, before, r.apply(nil))
}

// Stored identities must mean the same to every later version, so their digests are pinned here.
func TestStoredIdentitiesDoNotChange(t *testing.T) {
	r := newRelease(t, single(helper+each(`file: '<{{ .name }}&={{ printf "%s%v" (include "helper" .) 1.50 }} end'`)))
	r.apply(parse(t, "users: [{name: '<a&b>', ratio: 0.25, large: 1e21}]"))
	stored, err := json.Marshal(r.memory.Entries[0].Identity)
	r.must(err)
	equal(t, "the identity", string(stored),
		`{"file":"pCpluPqd","calls":"YJjx-Ke6 COp7QHd3","len":"wEg2Oka2","items":"nHfF30ebZ",`+
			`"content":"9G5mL01n","keys":"1SbqvhIr","at":[{"f":"Ey8-yAzz","l":"yGh6CKpd","c":"vnNf31cE"}]}`)
}

func TestLifetimes(t *testing.T) {
	object := func(kind, name, rest string) string {
		return fmt.Sprintf("---\napiVersion: v1\nkind: %s\nmetadata:\n  name: %s\n%s\n", kind, name, rest)
	}
	job := object("Job", "seed-{{ $id }}", "spec: {serviceAccountName: run-{{ $id }}, volume: script-{{ $id }}}")
	for name, c := range map[string]struct {
		beside string
		kept   bool
	}{
		"nothing":                  {"", false},
		"the Job's account":        {object("ServiceAccount", "run-{{ $id }}", ""), false},
		"the Job's script":         {object("ConfigMap", "script-{{ $id }}", ""), false},
		"a hook":                   {object("ConfigMap", "x-{{ $id }}", "  annotations: {helm.sh/hook: pre-install}"), false},
		"a wait for the Job":       {object("Deployment", "d", "spec: {args: [wait job/seed-{{ $id }}]}"), false},
		"a claim":                  {object("PersistentVolumeClaim", "data-{{ $id }}", ""), true},
		"a claim of the same name": {object("PersistentVolumeClaim", "seed-{{ $id }}", ""), true},
		"a claim named by a hash":  {object("PersistentVolumeClaim", "x{{ sha1sum $id }}", ""), true},
		"a setting":                {object("ConfigMap", "c", "data: {cluster: x{{ $id }}}"), true},
		"a script that lasts": {
			object("ConfigMap", "script-{{ $id }}", "") + object("Deployment", "d", "spec: {volume: script-{{ $id }}}"), true,
		},
	} {
		for _, length := range []string{"6", "12"} {
			r := newRelease(t, single("{{- $id := randAlpha "+length+" | lower }}\n"+job+c.beside))
			first := r.apply(nil)["Job"]
			equal(t, "whether a Job's name is kept beside "+name, r.apply(nil)["Job"] == first, c.kept)
		}
	}
}
