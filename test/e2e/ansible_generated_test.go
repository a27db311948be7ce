package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var plays = flag.Int("plays", 4, "how many generated plays to compare with plain Ansible, from -seed on")

// Plays share a playbook to spare the start of plain Ansible. Many more would mostly run after a foreign plugin has been loaded,
// where the warm worker takes few shortcuts.
const playsInPlaybook = 10

func TestAnsibleGeneratedPlaysAgree(t *testing.T) {
	onEachAnsible(t, func(t *testing.T, version string) {
		t.Parallel()
		end := *seed + uint64(*plays)
		for first := *seed; first < end; first += playsInPlaybook {
			t.Run(fmt.Sprint("seed ", first), func(t *testing.T) {
				w := differentialWorld(t, version)
				playbook := []any{json.RawMessage(inventoryPlay)}
				for seed := first; seed < min(first+playsInPlaybook, end); seed++ {
					playbook = append(playbook, newPlayMaker(w, seed).play())
				}
				w.writeJSON("playbook.yml", playbook)
				w.watchPlaybook(w.path("playbook.yml"), "")
				want := w.playCold(3 * len(playbook))
				w.startWarm(version)
				w.agrees("first", w.play(), want)
				w.agrees("second", w.play(), want)
			})
		}
	})
}

func (w *world) writeJSON(name string, value any) {
	text, err := json.MarshalIndent(value, "", " ")
	w.must(err)
	w.write(name, string(text))
}

const inventoryPlay = `{"hosts": "localhost", "gather_facts": false, "tasks": [{"loop": ["left", "right"], "add_host": {
	"name": "{{ item }}", "groups": "added", "ansible_connection": "local",
	"ansible_python_interpreter": "{{ ansible_python_interpreter }}"}}]}`

// In these, FACT stands for one of a few variables that tasks set, and VALUE for another expression.
var (
	plainExpressions = []string{
		`FACT | default('unset')`, `settings.port + 1`, `settings.text`, `inventory_hostname`, `item | default('no item')`,
		`nested`, `lazy`, `given | default(0)`, `lookup('env', 'GIVEN', 'TRACE', 'LOOKED')`,
		`nested.map | combine({'b': VALUE})`, `[VALUE, VALUE]`, `(VALUE) | to_json`, `(VALUE) | string | length`,
		`hostvars.localhost.FACT | default('unset')`, `lookup('vars', 'FACT', default='none')`,
		`nested.list.pop()`, `vars['nested'].list.pop() if vars is defined else 0`, `nested.map.update(c=1) or nested`,
		`query('subelements', [nested], 'list')`, `9 | random(seed=inventory_hostname)`, `lookup('template', 'text.j2')`,
		`ansible_facts.FACT | default('no fact')`, `last.changed | default('no result')`, `dir | community.counting.calls`,
	}
	// These need the role stateful.
	statefulExpressions = []string{
		`dir | count_calls`, `'a' | count_calls`, `dir | leave_traces`, `dir | has_seed`, `dir is first_call`, `lookup('looked')`,
		`lookup('env', 'IMPORTS')`, `dir | patch_libraries`,
	}
	// In these, TEXT stands for a template and FILE for a file of the host's own.
	actions = []string{
		`{"debug": {"msg": "TEXT"}}`, `{"debug": {"msg": ["TEXT", "a TEXT"]}}`, `{"debug": {"var": "FACT"}}`,
		`{"set_fact": {"FACT": "TEXT"}}`, `{"set_fact": {"FACT": "a TEXT"}}`, `{"set_fact": {"FACT": "TEXT", "cacheable": true}}`,
		`{"assert": {"that": "(VALUE) is string"}}`, `{"fail": {"msg": "a TEXT"}}`, `{"debug": {"msg": "{{ not_defined }}"}}`,
		`{"group_by": {"key": "group_{{ inventory_hostname }}"}}`, `{"include_vars": "vars.yml"}`,
	}
	moduleActions = []string{
		`{"ping": {"data": "a TEXT"}}`, `{"shell": "echo $GIVEN $TRACE; umask"}`, `{"command": {"cmd": "cat", "stdin": "a TEXT"}}`,
		`{"command": "false"}`, `{"lineinfile": {"path": "FILE", "line": "a TEXT", "create": true}}`, `{"slurp": {"src": "FILE"}}`,
		`{"file": {"path": "FILE", "state": "absent"}}`, `{"setup": {"gather_subset": "!all,!min,env,user"}}`,
		`{"kubernetes.core.k8s_info": {"kind": "ConfigMap", "name": "missing", "namespace": "{{ ansible_operator_meta.namespace }}"}}`,
	}
	loops = []string{
		`{"loop": ["x", "y"]}`, `{"loop": "{{ nested.list }}", "loop_control": {"index_var": "given"}}`,
		`{"with_dict": "{{ nested.map }}"}`, `{"with_sequence": "count=2"}`, `{"loop": []}`, `{"with_indexed_items": ["x"]}`,
	}
	// A block takes these too.
	commonKeywords = []string{
		`{"when": "(VALUE) | string | length > 3"}`, `{"when": "FACT is defined"}`, `{"vars": {"given": "a {{ settings.port }}"}}`,
		`{"environment": {"GIVEN": "{{ inventory_hostname }}"}}`, `{"ignore_errors": true}`, `{"check_mode": true}`, `{"diff": true}`,
		`{"delegate_to": "localhost"}`, `{"delegate_to": "left"}`, `{"no_log": true}`,
	}
	taskKeywords = []string{
		`{"register": "last"}`, `{"notify": "changes", "changed_when": true}`, `{"failed_when": "(VALUE) is number"}`,
		`{"delegate_to": "right", "delegate_facts": true, "run_once": true}`, `{"run_once": true}`, `{"timeout": 600}`,
		`{"register": "last", "until": "last.attempts | default(0) > 0", "retries": 2, "delay": 0}`,
	}
)

type task = map[string]any

// playMaker makes a play, and the files that it includes, from a seed alone.
type playMaker struct {
	*rand.Rand
	w           *world
	name        string
	expressions []string
	count       int
}

func newPlayMaker(w *world, seed uint64) *playMaker {
	w.write("vars.yml", `{fact_a: "from a file for {{ inventory_hostname }}"}`)
	w.write("templates/text.j2", "{% for n in nested.list %}{{ n }} {% endfor %}{{ nested.list.pop() }} {{ fact_b | d('') }}")
	return &playMaker{Rand: rand.New(rand.NewPCG(seed, 0)), w: w, name: fmt.Sprint("play", seed), expressions: plainExpressions}
}

func (m *playMaker) pick(from ...string) string { return from[m.IntN(len(from))] }

func (m *playMaker) oneIn(n int) bool { return m.IntN(n) == 0 }

func (m *playMaker) newName() string {
	m.count++
	return fmt.Sprintf("%s_%d", m.name, m.count)
}

func (m *playMaker) play() task {
	var tasks []task
	if m.oneIn(5) {
		m.expressions = slices.Concat(statefulExpressions, plainExpressions)
		tasks = append(tasks, task{"include_role": task{"name": "stateful"}})
	}
	// The play's own process loads this role's plugins.
	if m.oneIn(40) {
		tasks = append(tasks, task{"include_role": task{"name": "resident"}}, m.include([]task{{"tally": nil}}))
	}
	// A failure would end the playbook, so each of these is rescued.
	for range 2 + m.IntN(3) {
		tasks = append(tasks, task{"block": m.tasks(2), "rescue": []task{m.fill(`{"debug": {"var": "ansible_failed_task.name"}}`)}})
	}
	handler := m.fill(m.pick(actions...))
	maps.Copy(handler, task{"name": m.newName(), "listen": "changes", "ignore_errors": true})
	facts := m.fill(`{"debug": {"msg": "{{ query('vars', 'fact_a', 'fact_b', 'fact_c', default='') }} {{ group_names }}"}}`)
	facts["ignore_errors"] = true
	play := task{
		"name": m.name, "gather_facts": false, "tasks": tasks, "handlers": []task{handler},
		"post_tasks": []task{facts, {"meta": "clear_host_errors"}},
		"vars":       json.RawMessage(`{"nested": {"list": [1, 2, 3], "map": {"a": 1}}, "lazy": "{{ nested.map }}"}`),
	}
	maps.Copy(play, m.fill(m.pick(`{"hosts": "localhost"}`, `{"hosts": "localhost"}`, `{"hosts": "localhost"}`, `{"hosts": "left"}`,
		`{"hosts": "added"}`, `{"hosts": "all", "serial": 1}`)))
	return play
}

func (m *playMaker) tasks(depth int) (tasks []task) {
	for range 1 + m.IntN(3) {
		if depth > 0 && m.oneIn(4) {
			tasks = append(tasks, m.group(depth-1))
		} else {
			tasks = append(tasks, m.task())
		}
	}
	return tasks
}

func (m *playMaker) task() task {
	if m.oneIn(25) {
		return task{"meta": m.pick("flush_handlers", "clear_facts", "noop")}
	}
	action := m.pick(actions...)
	// Plain Ansible takes long over a module.
	if m.oneIn(9) {
		action = m.pick(moduleActions...)
	}
	made := m.fill(action)
	made["name"] = m.newName()
	m.perhaps(made, 4, loops)
	m.perhaps(made, 3, commonKeywords)
	m.perhaps(made, 3, taskKeywords)
	// If such a task fails, Ansible may fail the other hosts beyond rescue, which would end the playbook.
	if made["run_once"] == true {
		made["ignore_errors"] = true
	}
	return made
}

func (m *playMaker) group(depth int) (made task) {
	switch m.IntN(4) {
	case 0:
		made = m.include(m.tasks(depth))
		m.perhaps(made, 2, []string{`{"loop": ["x", "y"], "loop_control": {"loop_var": "given"}}`})
	case 1:
		role := m.newName()
		m.w.writeJSON("roles/"+role+"/tasks/main.yml", m.tasks(depth))
		m.w.writeJSON("roles/"+role+"/defaults/main.yml", task{"given": role})
		made = task{m.pick("include_role", "import_role"): task{"name": role}}
	default:
		made = task{"block": m.tasks(depth), m.pick("rescue", "always"): m.tasks(0)}
		m.perhaps(made, 2, commonKeywords)
	}
	return made
}

func (m *playMaker) include(tasks []task) task {
	file := m.newName() + ".yml"
	m.w.writeJSON(file, tasks)
	return task{"include_tasks": m.w.path(file)}
}

func (m *playMaker) perhaps(made task, oneIn int, keywords []string) {
	if m.oneIn(oneIn) {
		maps.Copy(made, m.fill(m.pick(keywords...)))
	}
}

// fill replaces the words in capitals, and decodes the result.
func (m *playMaker) fill(text string) (made task) {
	text = strings.NewReplacer("TEXT", "{{ VALUE }}", "FILE", "{{ dir }}/{{ inventory_hostname }}").Replace(text)
	for strings.Contains(text, "VALUE") {
		text = strings.Replace(text, "VALUE", m.pick(m.expressions...), 1)
	}
	m.w.must(json.Unmarshal([]byte(strings.ReplaceAll(text, "FACT", m.pick("fact_a", "fact_b", "fact_c"))), &made))
	return made
}
