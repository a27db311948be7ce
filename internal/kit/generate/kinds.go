package generate

import (
	"regexp"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

var builtInGroups = sync.OnceValue(func() map[string]string {
	groups := map[string]string{"CustomResourceDefinition": "apiextensions.k8s.io", "APIService": "apiregistration.k8s.io"}
	for gvk := range scheme.Scheme.AllKnownTypes() {
		if _, listed := scheme.Scheme.AllKnownTypes()[gvk.GroupVersion().WithKind(gvk.Kind+"List")]; listed && gvk.Group != "extensions" && gvk.Group != "events.k8s.io" {
			groups[gvk.Kind] = gvk.Group
		}
	}
	return groups
})

var (
	kindLine    = regexp.MustCompile(`(?m)^kind:[ \t]*(.+)`)
	versionLine = regexp.MustCompile(`(?m)^apiVersion:[ \t]*["']?(?:([a-z0-9.-]+)/)?(?:v\d|\{\{.*["']([a-z0-9.-]+)/v\d)`)
	plainKind   = regexp.MustCompile(`^["']?([A-Z]\w+)`)
	quotedKind  = regexp.MustCompile(`"([A-Z]\w+)"`)
	separator   = regexp.MustCompile(`(?m)^---`)
)

// kindsIn reads a template as text, and so finds the kinds in branches that the default values turn off.
func kindsIn(template string) (kinds []schema.GroupKind) {
	for _, document := range separator.Split(template, -1) {
		for _, line := range kindLine.FindAllStringSubmatchIndex(document, -1) {
			for _, kind := range namesIn(document[line[2]:line[3]]) {
				for _, group := range groupsOf(kind, document, line[0]) {
					kinds = append(kinds, schema.GroupKind{Group: group, Kind: kind})
				}
			}
		}
	}
	return kinds
}

func namesIn(value string) (names []string) {
	if plain := plainKind.FindStringSubmatch(value); plain != nil {
		return []string{plain[1]}
	}
	for _, quoted := range quotedKind.FindAllStringSubmatch(value, -1) {
		names = append(names, quoted[1])
	}
	// A kind that is a value is nearly always the choice of a workload.
	if len(names) == 0 && strings.Contains(value, ".Values") {
		return []string{"Deployment", "StatefulSet", "DaemonSet"}
	}
	return names
}

// groupsOf goes by the nearest apiVersion lines, of which an if and an else may each have one.
func groupsOf(kind, document string, at int) (groups []string) {
	const near = 400
	for _, line := range versionLine.FindAllStringSubmatch(document[max(0, strings.LastIndexByte(document[:max(0, at-near)], '\n')):min(len(document), at+near)], -1) {
		if group := line[1] + line[2]; !scheme.Scheme.IsGroupRegistered(group) {
			groups = append(groups, group)
		}
	}
	if group, builtIn := builtInGroups()[kind]; builtIn && len(groups) == 0 {
		return []string{group}
	}
	return groups
}
