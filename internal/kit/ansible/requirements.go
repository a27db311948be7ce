package ansible

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"
	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/internal/fsutil"
)

// Requirements are what a project's requirements.yml asks for.
type Requirements struct{ Collections, Roles []Requirement }

// Requirement asks for one collection or role.
type Requirement struct {
	// Name is empty where only a source is given, such as a repository or an archive.
	Name, Source string
	// Version is a range or, for a repository, a tag, a branch or a commit.
	Version string
	// By is the file or the collection that asks.
	By string

	entry any
}

var (
	requirementsFiles = []string{
		"requirements.yml", "requirements.yaml", "collections/requirements.yml", "roles/requirements.yml",
	}

	collectionName = regexp.MustCompile(`^\w+\.\w+$`)
	// This is how ansible-galaxy names a collection's archive.
	archiveName = regexp.MustCompile(`^https?://.*/(\w+)-(\w+)-(\d[^/]*)\.tar\.gz$`)
)

// ReadRequirements finds none in a project that has no such file.
func ReadRequirements() (all Requirements, err error) {
	for _, file := range requirementsFiles {
		if !fsutil.Exists(file) {
			continue
		}
		text, err := os.ReadFile(file)
		var document any
		if err == nil {
			err = yaml.Unmarshal(text, &document)
		}
		if err != nil {
			return all, fmt.Errorf("%s: %w", file, err)
		}
		sections, isMap := document.(map[string]any)
		if !isMap {
			// The older form is a list of roles.
			sections = map[string]any{"roles": document}
		}
		for _, entry := range listOf(sections["collections"]) {
			all.Collections = append(all.Collections, collectionRequirement(entry, file))
		}
		for _, entry := range listOf(sections["roles"]) {
			all.Roles = append(all.Roles, roleRequirement(entry, file))
		}
	}
	return all, nil
}

// Dependency asks for a collection by its name.
func Dependency(name, version, by string) Requirement {
	return collectionRequirement(map[string]any{"name": name, "version": version}, by)
}

func collectionRequirement(entry any, by string) Requirement {
	r := Requirement{Name: cmp.Or(textOf(entry), argument(entry, "name", "source")), By: by, entry: entry}
	if version := field(entry, "version"); version != nil {
		r.Version = fmt.Sprint(version)
	}
	switch kind := cmp.Or(textOf(field(entry, "type")), "galaxy"); {
	case archiveName.MatchString(r.Name):
		parts := archiveName.FindStringSubmatch(r.Name)
		r.Name, r.Version = parts[1]+"."+parts[2], parts[3]
	case !collectionName.MatchString(r.Name):
		source, version, _ := strings.Cut(r.Name, ",")
		r.Name, r.Source, r.Version = "", source, cmp.Or(version, r.Version)
	case kind != "galaxy":
		r.Source = textOf(field(entry, "source"))
	}
	return r
}

func roleRequirement(entry any, by string) Requirement {
	source, _, _ := strings.Cut(argument(entry, "src", "name", "role"), ",")
	name := strings.TrimSuffix(strings.TrimSuffix(path.Base(source), ".git"), ".tar.gz")
	return Requirement{Name: cmp.Or(textOf(field(entry, "name")), name), By: by, entry: entry}
}

func (r Requirement) String() string {
	return strings.TrimSpace(cmp.Or(r.Name, r.Source) + " " + strings.TrimPrefix(r.Version, "*"))
}

// Names reports whether this is the collection that is asked for, in any version.
func (r Requirement) Names(c Collection) bool {
	if r.Name != "" {
		return r.Name == c.Name
	}
	address := func(url string) string {
		return strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(url, "git+"), "/"), ".git")
	}
	return c.Repository != "" && address(r.Source) == address(c.Repository)
}

// Allows reports whether a collection has a version that is asked for. That cannot be told of a branch, or with no version.
func (r Requirement) Allows(c Collection) (allows, isKnown bool) {
	if r.Version == "" || r.Version == "*" {
		return true, r.Source == ""
	}
	wanted, err := semver.NewConstraint(strings.ReplaceAll(r.Version, "==", "="))
	if err != nil || !strings.ContainsAny(r.Version, ".<>=") {
		return true, false
	}
	version, err := semver.NewVersion(c.Version)
	if err != nil {
		return true, false
	}
	wanted.IncludePrerelease = true
	return wanted.Check(version), true
}
