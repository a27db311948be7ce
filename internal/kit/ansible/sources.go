package ansible

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"
)

// Sources are all that some playbooks and roles lead to, as far as their text tells.
type Sources struct {
	// Roles are folders, and Included are those of them that a play, a task or another role names.
	Roles, Included sets.Set[string]
	Playbooks       sets.Set[string]
	// Files are the others that a playbook or a task names: tasks, variables, templates.
	Files sets.Set[string]
	// Collections has the collection of each module or role with a full name, and a file that uses it.
	Collections map[string]string
	// MissingRoles has each role that was not found, and a file that names it.
	MissingRoles map[string]string

	search Search
}

// NewSources has none yet.
func NewSources(search Search) *Sources {
	return &Sources{
		Roles: sets.New[string](), Included: sets.New[string](), Playbooks: sets.New[string](), Files: sets.New[string](),
		Collections: map[string]string{}, MissingRoles: map[string]string{}, search: search,
	}
}

// scope is what relative names in a file are resolved against. The playbook's folder and the role's may be empty.
type scope struct{ file, playbookFolder, role string }

var (
	expression = regexp.MustCompile(`\{\{.*?\}\}`)
	folderName = regexp.MustCompile(`^\{\{\s*(playbook_dir|role_path)\s*\}\}/`)
	fullName   = regexp.MustCompile(`^(\w+)\.(\w+)\.([\w.]+)$`)
	fileLookup = regexp.MustCompile(
		`\b(?:lookup|query|q)\(\s*['"](?:ansible\.builtin\.)?(?:file|template|fileglob|unvault)['"]\s*,\s*` +
			`(?:(playbook_dir|role_path)\s*[+~]\s*)?['"]([^'"]+)['"]`)
)

// AddPlaybook follows a playbook.
func (s *Sources) AddPlaybook(path string) {
	path = filepath.Clean(path)
	if s.Playbooks.Has(path) {
		return
	}
	s.Playbooks.Insert(path)
	in := scope{file: path, playbookFolder: filepath.Dir(path)}
	for _, play := range mapsIn(s.read(in)) {
		for _, key := range []string{"import_playbook", "ansible.builtin.import_playbook"} {
			for _, imported := range in.find(textOf(play[key])) {
				s.AddPlaybook(imported)
			}
		}
		for _, name := range listOf(play["vars_files"]) {
			// An entry may be a list, of which Ansible takes the first that exists.
			for _, alternative := range listOf(name) {
				s.Files.Insert(in.find(textOf(alternative))...)
			}
		}
		for _, role := range listOf(play["roles"]) {
			s.include(argument(role, "role", "name"), in)
		}
		for _, key := range []string{"pre_tasks", "tasks", "post_tasks", "handlers"} {
			s.addTasks(play[key], in)
		}
	}
}

// AddRole follows the role of an entry in watches.yaml, and returns its folder, or nothing if it is not found.
func (s *Sources) AddRole(name string) string {
	name = InProject(name)
	s.noteCollection(name, "watches.yaml")
	for _, folder := range s.roleFolders(name, scope{}) {
		s.addRole(folder, "")
		return folder
	}
	return ""
}

func (s *Sources) include(name string, in scope) {
	s.noteCollection(name, in.file)
	folders := s.roleFolders(InProject(name), in)
	if len(folders) == 0 && name != "" && !expression.MatchString(name) {
		s.MissingRoles[name] = in.file
	}
	for _, folder := range folders {
		s.Included.Insert(folder)
		s.addRole(folder, in.playbookFolder)
	}
}

// roleFolders has several for a name that is partly computed.
func (s *Sources) roleFolders(name string, in scope) []string {
	var bases []string
	if parts := fullName.FindStringSubmatch(name); parts != nil {
		for _, folder := range s.search.Collections {
			bases = append(bases, filepath.Join(collectionsIn(folder), parts[1], parts[2], "roles"))
		}
		name = parts[3]
	} else {
		bases = slices.Concat(below(in.playbookFolder, "roles"), s.search.Roles, below(in.role, ".."))
		bases = slices.Concat(bases, below(in.playbookFolder, "."), []string{"."})
	}
	return in.match(name, bases, func(info fs.FileInfo) bool { return info.IsDir() })
}

func (s *Sources) addRole(folder, playbookFolder string) {
	if s.Roles.Has(folder) {
		return
	}
	s.Roles.Insert(folder)
	for _, part := range []string{"tasks", "handlers"} {
		_ = filepath.WalkDir(filepath.Join(folder, part), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && IsYAML(path) {
				s.addTaskFile(scope{path, playbookFolder, folder})
			}
			return nil
		})
	}
	for _, name := range []string{"main.yml", "main.yaml"} {
		in := scope{filepath.Join(folder, "meta", name), playbookFolder, folder}
		meta, _ := s.read(in).(map[string]any)
		for _, dependency := range listOf(meta["dependencies"]) {
			s.include(argument(dependency, "role", "name", "src"), in)
		}
	}
}

func (s *Sources) addTaskFile(in scope) {
	if !s.Files.Has(in.file) {
		s.Files.Insert(in.file)
		s.addTasks(s.read(in), in)
	}
}

func (s *Sources) addTasks(tasks any, in scope) {
	for _, task := range mapsIn(tasks) {
		for _, key := range slices.Sorted(maps.Keys(task)) {
			s.noteCollection(key, in.file)
			s.addAction(key[strings.LastIndexByte(key, '.')+1:], task[key], in)
		}
	}
}

func (s *Sources) addAction(action string, args any, in scope) {
	switch action {
	case "block", "rescue", "always":
		s.addTasks(args, in)
	case "include_role", "import_role":
		s.include(argument(args, "name", "role"), in)
	case "include_tasks", "import_tasks", "include":
		for _, path := range in.find(argument(args, "file"), "tasks") {
			s.addTaskFile(scope{path, in.playbookFolder, in.role})
		}
	case "include_vars":
		s.Files.Insert(in.find(argument(args, "file", "dir"), "vars")...)
	case "script":
		program, _, _ := strings.Cut(argument(args, "cmd"), " ")
		s.Files.Insert(in.find(program, "files")...)
	case "template", "copy", "unarchive", "k8s":
		for _, key := range []string{"src", "template"} {
			for _, each := range listOf(field(args, key)) {
				s.Files.Insert(in.find(argument(each, "path"), "templates", "files")...)
			}
		}
	}
}

func (s *Sources) noteCollection(name, file string) {
	parts := fullName.FindStringSubmatch(name)
	if parts == nil {
		return
	}
	collection := parts[1] + "." + parts[2]
	if _, known := s.Collections[collection]; !known && collection != "ansible.builtin" && collection != "ansible.legacy" {
		s.Collections[collection] = file
	}
}

// read parses a file, and takes in what its lookups read. A mistake in it is left for Ansible to report.
func (s *Sources) read(in scope) (document any) {
	text, _ := os.ReadFile(in.file)
	for _, match := range fileLookup.FindAllStringSubmatch(string(text), -1) {
		name := match[2]
		if match[1] != "" {
			name = "{{ " + match[1] + " }}" + name
		}
		s.Files.Insert(in.find(name, "templates", "files")...)
	}
	_ = yaml.Unmarshal(text, &document)
	return document
}

// find looks for a file that a task names, also in the subfolders that Ansible has for its sort.
func (in scope) find(name string, subfolders ...string) []string {
	var bases []string
	for _, folder := range []string{in.role, filepath.Dir(in.file), in.playbookFolder} {
		for _, subfolder := range append(slices.Clone(subfolders), ".") {
			bases = append(bases, below(folder, subfolder)...)
		}
	}
	return in.match(name, bases, func(fs.FileInfo) bool { return true })
}

// match returns what a name stands for in the first of some folders that has it. A computed part of it stands for any text.
func (in scope) match(name string, bases []string, fits func(fs.FileInfo) bool) []string {
	if prefix := folderName.FindStringSubmatch(name); prefix != nil {
		folders := map[string]string{"playbook_dir": in.playbookFolder, "role_path": in.role}
		name, bases = name[len(prefix[0]):], below(folders[prefix[1]], ".")
	} else if filepath.IsAbs(name) {
		name, bases = InProject(name), []string{"."}
	}
	pattern := expression.ReplaceAllString(name, "*")
	// A name with nothing but computed parts could be anything.
	if strings.Trim(pattern, "*/.") == "" || filepath.IsAbs(pattern) {
		return nil
	}
	for _, base := range bases {
		paths, _ := filepath.Glob(filepath.Join(base, pattern))
		paths = slices.DeleteFunc(paths, func(path string) bool {
			info, err := os.Stat(path)
			return err != nil || !fits(info)
		})
		if len(paths) > 0 {
			return paths
		}
	}
	return nil
}

// below is empty if the folder is.
func below(folder, name string) []string {
	if folder == "" {
		return nil
	}
	return []string{filepath.Join(folder, name)}
}

// IsYAML goes by a file's name.
func IsYAML(path string) bool { return filepath.Ext(path) == ".yml" || filepath.Ext(path) == ".yaml" }
