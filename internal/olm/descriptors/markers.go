package descriptors

import (
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"

	crdmarkers "sigs.k8s.io/controller-tools/pkg/crd/markers"
	"sigs.k8s.io/controller-tools/pkg/loader"
	"sigs.k8s.io/controller-tools/pkg/markers"
)

const markerName = "operator-sdk:csv:customresourcedefinitions"

type kindMarker struct {
	DisplayName string     `marker:",optional"`
	Resources   [][]string `marker:",optional"`
	Order       *int       `marker:",optional"`
}

type fieldMarker struct {
	Type         string   `marker:",optional"`
	DisplayName  string   `marker:",optional"`
	XDescriptors []string `marker:",optional"`
	Order        *int     `marker:",optional"`
}

// newCollector knows only the markers that matter here, so that another tool's newer ones are no error.
func newCollector() *markers.Collector {
	registry := &markers.Registry{}
	_ = registry.Define(markerName, markers.DescribesType, kindMarker{})
	_ = registry.Define(markerName, markers.DescribesField, fieldMarker{})
	for _, definition := range crdmarkers.AllDefinitions {
		if slices.Contains([]string{"groupName", "versionName", "kubebuilder:skip", "kubebuilder:resource"}, definition.Name) {
			_ = definition.Register(registry)
		}
	}
	return &markers.Collector{Registry: registry}
}

func place(pkg *loader.Package, at token.Pos) string {
	position := pkg.Fset.Position(at)
	here, _ := os.Getwd()
	if relative, err := filepath.Rel(here, position.Filename); err == nil && filepath.IsLocal(relative) {
		position.Filename = relative
	}
	return fmt.Sprint(position.Filename, ":", position.Line)
}

// locate gives each of the collector's errors its file and line.
func locate(pkg *loader.Package, err error) error {
	if list, isList := errors.AsType[loader.ErrList](err); isList {
		var all []error
		for _, each := range list {
			all = append(all, locate(pkg, each))
		}
		return errors.Join(all...)
	}
	if positioned, has := errors.AsType[loader.PositionedError](err); has {
		return fmt.Errorf("%s: this marker is wrong: %w", place(pkg, positioned.Pos), err)
	}
	return err
}

// checkSpelling finds the markers that the collector passes over in silence.
func checkSpelling(pkg *loader.Package, file *ast.File) (err error) {
	for _, group := range file.Comments {
		for _, comment := range group.List {
			text := strings.TrimSpace(strings.TrimPrefix(comment.Text, "//"))
			if strings.HasPrefix(strings.ToLower(text), "+operator-sdk:") && !strings.HasPrefix(text, "+operator-sdk:gen-csv") &&
				!strings.HasPrefix(text+":", "+"+markerName+":") {
				err = errors.Join(err, fmt.Errorf("%s: there is no such marker: start it with +%s: and then key=value", place(pkg, comment.Pos()), markerName))
			}
		}
	}
	return err
}

func checkHalves(pkg *loader.Package, field markers.FieldInfo) error {
	for _, value := range field.Markers[markerName] {
		if half := value.(fieldMarker).Type; half != spec && half != status {
			return fmt.Errorf("%s: a marker of this field has type=%q: give it type=spec or type=status", place(pkg, field.RawField.Pos()), half)
		}
	}
	return nil
}
