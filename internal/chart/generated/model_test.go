package generated_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

// The model writes a chart from a list of credentials, so it knows who owns each value and where the output shows it.

// credential is one call in the chart, with a value for each alias and each item of its loop.
type credential struct {
	ID                  int
	Function, Transform string
	Length              int
	Via, Loop, Layout   string
	// Copy is another field that the value goes into.
	Copy       string
	TwoParts   bool
	InSubchart bool
	Off        bool
}

var (
	functions  = []string{"randAlphaNum", "randAlphaNum", "randAlpha", "uuidv4", "short"}
	transforms = []string{
		"", "", "", "| lower", "| upper", "| b64enc", "| sha256sum", "| sha256sum | trunc 14", "| lower | trunc 11",
		"| b32enc", "| sha1sum | upper",
	}
	vias    = []string{"inline", "inline", "variable", "helper", "shared helper", "tpl"}
	loops   = []string{"", "", "list", "map", "maps", "nested", "index", "count", "namespaces"}
	layouts = []string{"key", "key", "secret", "lines", "json", "records", "position"}
	copies  = []string{"", "", "url", "base64"}
	people  = []string{"admin", "bob", "carol", "dave", "eve", "guest", "bob-2", "ops"}
)

func pick[T any](r *rand.Rand, all []T) T { return all[r.IntN(len(all))] }

func newCredential(r *rand.Rand, id int) credential {
	c := credential{
		ID: id, Function: pick(r, functions), Transform: pick(r, transforms), Length: pick(r, []int{12, 16, 16}),
		Via: pick(r, vias), Loop: pick(r, loops), Layout: pick(r, layouts), Copy: pick(r, copies),
		TwoParts: r.IntN(4) == 0, InSubchart: r.IntN(4) == 0,
	}
	switch {
	case c.Loop == "namespaces":
		c.Layout = "secret"
	case c.Layout == "position" && c.Loop != "list" && c.Loop != "maps":
		c.Layout = "key"
	}
	if c.Layout != "key" && c.Layout != "secret" {
		c.Copy = ""
	}
	return c
}

// world is a chart and its values.
type world struct {
	credentials []credential
	users       []string
	teams       []string
	replicas    int
	aliases     map[string]bool
	// These count edits: of the users' other fields, of a host, of the Secrets' names, of the files' names.
	role, host, prefix, fileName int
}

func (w *world) values() values {
	own := func() values {
		users, byName, records, teams, on := []any{}, values{}, []any{}, []any{}, values{}
		for _, name := range w.users {
			record := values{"name": name, "role": fmt.Sprint("role", w.role)}
			users, byName[name], records = append(users, name), maps.Clone(record), append(records, record)
		}
		for _, team := range w.teams {
			teams = append(teams, values{"id": team, "members": slices.Clone(users)})
		}
		for _, c := range w.credentials {
			on[fmt.Sprint("c", c.ID)] = !c.Off
		}
		return values{
			"list": users, "map": byName, "maps": records, "teams": teams, "on": on, "replicas": w.replicas,
			"host": fmt.Sprint("host", w.host), "prefix": fmt.Sprint("v", w.prefix),
		}
	}
	all := own()
	for alias, on := range w.aliases {
		sub := own()
		sub["enabled"], all[alias] = on, sub
	}
	return all
}

func (w *world) files() files {
	source := files{
		"Chart.yaml": `{apiVersion: v2, name: c, version: 1.0.0, dependencies: [
  {name: db, version: 1.0.0, alias: blog, condition: blog.enabled},
  {name: db, version: 1.0.0, alias: shop, condition: shop.enabled}]}`,
		"charts/db/Chart.yaml": "{apiVersion: v2, name: db, version: 1.0.0}",
	}
	for dir, inSubchart := range map[string]bool{"templates/": false, "charts/db/templates/": true} {
		helpers := `{{ define "shared" }}{{ randAlphaNum . }}{{ end }}`
		shared := "apiVersion: v1\nkind: Secret\nmetadata:\n  name: {{ $.Values.prefix }}-{{ $.Chart.Name }}\n" +
			"stringData:\n  fixed: text\n"
		lines, others := "  lines: |\n    # generated\n", ""
		for _, c := range w.credentials {
			if c.InSubchart != inSubchart {
				continue
			}
			if c.Via == "helper" {
				helpers += fmt.Sprintf(`{{ define "helper%d" }}{{ %s }}{{ end }}`, c.ID, c.call())
			}
			switch c.Layout {
			case "secret":
				others += c.template()
			case "lines":
				lines += c.template()
			case "json", "records":
				shared += fmt.Sprintf("  file%d: |\n    # generated\n%s", c.ID, c.template())
			default:
				shared += c.template()
			}
		}
		name := fmt.Sprintf("secret%d.yaml", w.fileName)
		source[dir+"_helpers.tpl"], source[dir+name] = helpers, shared+lines+others
		source[dir+"workload.yaml"] = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Chart.Name }}}
spec:
  template:
    metadata:
      annotations:
        checksum: {{ include (print $.Template.BasePath "/` + name + `") . | sha256sum | quote }}
        roll: {{ randAlphaNum 12 | quote }}`
	}
	return source
}

func (c credential) call() string {
	switch c.Function {
	case "uuidv4":
		return "uuidv4"
	case "short":
		return "randAlphaNum 7"
	}
	return fmt.Sprint(c.Function, " ", c.Length)
}

func (c credential) expression() string {
	call := c.call()
	switch c.Via {
	case "helper":
		call = fmt.Sprintf(`include "helper%d" $`, c.ID)
	case "shared helper":
		call = fmt.Sprintf(`include "shared" %d`, c.Length)
	case "tpl":
		call = fmt.Sprintf(`tpl "{{ %s }}" $`, call)
	}
	if c.TwoParts {
		return fmt.Sprintf(`(printf "%%s.%%s" (randAlphaNum 6 | lower) (%s %s))`, call, c.Transform)
	}
	return fmt.Sprintf("(%s %s)", call, c.Transform)
}

func (c credential) template() string {
	opening, who, ends := "", "", 1
	switch c.Loop {
	case "":
		who, ends = `"all"`, 0
	case "list", "namespaces":
		opening, who = "{{- range $i, $u := $.Values.list }}", "$u"
	case "map":
		opening, who = "{{- range $u, $_ := $.Values.map }}", "$u"
	case "maps":
		opening, who = "{{- range $i, $u := $.Values.maps }}", "$u.name"
	case "nested":
		opening, who, ends = "{{- range $t := $.Values.teams }}{{ range $u := $t.members }}", `(print $t.id "-" $u)`, 2
	case "count":
		opening, who = "{{- range $i := until (int $.Values.replicas) }}", "(toString $i)"
	case "index":
		opening, who = "{{- range $i := until (len $.Values.list) }}", "(index $.Values.list $i)"
	}
	value := c.expression()
	if c.Via == "variable" || c.Copy != "" {
		opening += fmt.Sprintf("{{- $v%d := %s }}", c.ID, value)
		value = fmt.Sprint("$v", c.ID)
	}
	body := map[string]string{
		"key":      `  ID-{{ WHO }}: {{ VALUE | quote }}`,
		"position": `  ID-{{ $i }}: {{ VALUE | quote }}`,
		"lines":    `    ID-{{ WHO }}={{ VALUE }}`,
		"json":     `    {{ dict "username" WHO "password" VALUE | toJson }}`,
		"records":  "    - name: {{ WHO }}\n      role: {{ $.Values.host }}\n      password: {{ VALUE }}",
		"secret": "---\napiVersion: v1\nkind: Secret\nmetadata:\n" +
			"  name: {{ $.Values.prefix }}-{{ $.Chart.Name }}-ID-{{ WHO }}\n" +
			"stringData:\n  password: {{ VALUE | quote }}",
	}[c.Layout]
	if c.Loop == "namespaces" {
		body = strings.Replace(body, "-{{ WHO }}", "\n  namespace: {{ WHO }}", 1)
	}
	body += map[string]string{
		"url":    "\n  ID-{{ WHO }}.copy: postgres://app:{{ VALUE }}@{{ $.Values.host }}/app",
		"base64": "\n  ID-{{ WHO }}.copy: {{ print $.Values.host \":\" VALUE | b64enc }}",
	}[c.Copy]
	body = strings.NewReplacer("ID", fmt.Sprint("c", c.ID), "WHO", who, "VALUE", value).Replace(body)
	return fmt.Sprintf("{{- if $.Values.on.c%d }}%s\n%s\n%s{{- end }}\n",
		c.ID, opening, body, strings.Repeat("{{- end }}", ends))
}

// owner is who a value belongs to.
type owner struct {
	chart      string
	credential int
	who        string
}

// sighting is an owner's value in the output.
type sighting struct {
	field, value string
	// counted says that the owner is only a number.
	counted bool
	// copyAgrees is false if the other field of the credential has another value.
	copyAgrees bool
}

func (w *world) owners(c credential) (names []string) {
	switch c.Loop {
	case "":
		return []string{"all"}
	case "count":
		return []string{"0", "1", "2"}[:w.replicas]
	case "nested":
		for _, team := range w.teams {
			for _, user := range w.users {
				names = append(names, team+"-"+user)
			}
		}
		return names
	}
	return w.users
}

// observe reads each owner's value from the fields of an output.
func (w *world) observe(fields map[string]string) map[owner]sighting {
	seen := map[owner]sighting{}
	for _, c := range w.credentials {
		for _, chart := range []string{"c", "blog", "shop"} {
			if c.Off || c.InSubchart != (chart != "c") || c.InSubchart && !w.aliases[chart] {
				continue
			}
			for i, who := range w.owners(c) {
				seen[owner{chart, c.ID, who}] = w.sight(fields, c, chart, i, who)
			}
		}
	}
	return seen
}

func (w *world) sight(fields map[string]string, c credential, chart string, position int, who string) sighting {
	secret, id := fmt.Sprintf("v%d-%s", w.prefix, chart), fmt.Sprint("c", c.ID)
	key, pattern := id+"-"+who, `(.+)`
	switch c.Layout {
	case "position":
		key = fmt.Sprint(id, "-", position)
	case "lines":
		key, pattern = "lines", `(?m)^`+id+"-"+who+`=(.+)`
	case "json":
		key, pattern = fmt.Sprint("file", c.ID), `"password":"(.+)","username":"`+who+`"`
	case "records":
		key, pattern = fmt.Sprint("file", c.ID), `name: `+who+`\n.*\n +password: (.+)`
	case "secret":
		key = "password"
		if c.Loop == "namespaces" {
			secret = who + "/" + secret + "-" + id
		} else {
			secret += "-" + id + "-" + who
		}
	}
	s := sighting{field: secret + "/" + key, counted: c.Loop == "count"}
	if match := regexp.MustCompile(pattern).FindStringSubmatch(fields[s.field]); match != nil {
		s.value = match[1]
	}
	copied := fields[secret+"/"+id+"-"+who+".copy"]
	s.copyAgrees = c.Copy == "" || copied == fmt.Sprintf("postgres://app:%s@host%d/app", s.value, w.host) ||
		decode(copied) == fmt.Sprintf("host%d:%s", w.host, s.value)
	return s
}

// edit is one change of a world. Seed picks what it is done to.
type edit struct {
	Kind string
	Seed uint64
}

var (
	valueEdits = []string{
		"add user", "add user", "remove user", "replace user", "shuffle users", "edit role", "edit host", "toggle", "toggle",
		"toggle alias", "swap aliases", "toggle team", "scale", "rename secrets", "nothing",
	}
	chartEdits = []string{"add call", "remove call", "move calls", "rename files", "change length", "use variable"}
)

// apply leaves the world as it is where an edit has nothing to work on.
func (w *world) apply(e edit) {
	r := rand.New(rand.NewPCG(e.Seed, 0))
	c := &credential{}
	if len(w.credentials) > 0 {
		c = &w.credentials[r.IntN(len(w.credentials))]
	}
	user := pick(r, people)
	switch e.Kind {
	case "add user":
		w.users = withName(w.users, user, r)
	case "remove user", "replace user":
		if len(w.users) > 0 {
			gone := pick(r, w.users)
			w.users = slices.DeleteFunc(slices.Clone(w.users), func(name string) bool { return name == gone })
		}
		if e.Kind == "replace user" {
			w.users = withName(w.users, user, r)
		}
	case "shuffle users":
		r.Shuffle(len(w.users), func(i, j int) { w.users[i], w.users[j] = w.users[j], w.users[i] })
	case "edit role":
		w.role++
	case "edit host":
		w.host++
	case "toggle":
		c.Off = !c.Off
	case "toggle alias":
		alias := pick(r, []string{"blog", "shop"})
		w.aliases[alias] = !w.aliases[alias]
	case "swap aliases":
		w.aliases["blog"], w.aliases["shop"] = w.aliases["shop"], w.aliases["blog"]
	case "toggle team":
		team := pick(r, []string{"red", "green", "blue"})
		if at := slices.Index(w.teams, team); at >= 0 {
			w.teams = slices.Delete(w.teams, at, at+1)
		} else {
			w.teams = withName(w.teams, team, r)
		}
	case "scale":
		w.replicas = r.IntN(4)
	case "rename secrets":
		w.prefix++
	case "add call":
		w.credentials = slices.Insert(w.credentials, r.IntN(len(w.credentials)+1), newCredential(r, 10+int(e.Seed%1e6)))
	case "remove call":
		id := c.ID
		w.credentials = slices.DeleteFunc(w.credentials, func(other credential) bool { return other.ID == id })
	case "move calls":
		r.Shuffle(len(w.credentials), func(i, j int) { w.credentials[i], w.credentials[j] = w.credentials[j], w.credentials[i] })
	case "rename files":
		w.fileName++
	case "change length":
		c.Length += 4
	case "use variable":
		c.Via = cmp.Or(map[string]string{"inline": "variable", "variable": "inline"}[c.Via], c.Via)
	}
}

func withName(names []string, name string, r *rand.Rand) []string {
	if slices.Contains(names, name) {
		return names
	}
	return slices.Insert(names, r.IntN(len(names)+1), name)
}
