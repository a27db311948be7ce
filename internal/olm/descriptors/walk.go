package descriptors

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"sigs.k8s.io/controller-tools/pkg/markers"
)

// MaxFields is the most fields that one kind may have, counted along every path.
const MaxFields = 1_000_000

// marked is a field that has markers, at one path from the kind.
type marked struct {
	markers.FieldInfo
	// depth counts inlined structs too. Of two fields with one path, JSON has the shallower.
	depth int
}

// walk visits a kind's fields as encoding/json would write them.
type walk struct {
	source    *Source
	expanding []*markers.TypeInfo
	visited   int
	found     map[string]marked
}

// scope is where a type expression stands.
type scope struct {
	named
	arguments map[string]argument
}

type argument struct {
	expression ast.Expr
	scope      scope
}

func (w *walk) expand(t named, arguments []argument, path string) error {
	if t.TypeInfo == nil || slices.Contains(w.expanding, t.TypeInfo) {
		return nil
	}
	in := scope{t, map[string]argument{}}
	if parameters := t.RawSpec.TypeParams; parameters != nil {
		for _, group := range parameters.List {
			for _, name := range group.Names {
				if i := len(in.arguments); i < len(arguments) {
					in.arguments[name.Name] = arguments[i]
				}
			}
		}
	}
	w.expanding = append(w.expanding, t.TypeInfo)
	defer func() { w.expanding = w.expanding[:len(w.expanding)-1] }()
	return w.visit(in, t.RawSpec.Type, path)
}

// visit stops at maps, whose values have no path.
func (w *walk) visit(in scope, expression ast.Expr, path string) error {
	switch e := expression.(type) {
	case *ast.StarExpr:
		return w.visit(in, e.X, path)
	case *ast.ParenExpr:
		return w.visit(in, e.X, path)
	case *ast.ArrayType:
		return w.visit(in, e.Elt, path+"[0]")
	case *ast.StructType:
		return w.visitFields(in, in.structs[e], path)
	case *ast.IndexExpr:
		return w.visitName(in, e.X, []ast.Expr{e.Index}, path)
	case *ast.IndexListExpr:
		return w.visitName(in, e.X, e.Indices, path)
	case *ast.Ident, *ast.SelectorExpr:
		return w.visitName(in, e, nil, path)
	}
	return nil
}

func (w *walk) visitName(in scope, expression ast.Expr, given []ast.Expr, path string) error {
	qualifier, name := splitName(expression)
	if bound, isParameter := in.arguments[name]; isParameter && qualifier == "" {
		return w.visit(bound.scope, bound.expression, path)
	}
	t, err := w.source.resolve(in.named, qualifier, name)
	if err != nil {
		return err
	}
	var arguments []argument
	for _, each := range given {
		arguments = append(arguments, argument{each, in})
	}
	return w.expand(t, arguments, path)
}

func splitName(expression ast.Expr) (qualifier, name string) {
	name, _, _ = strings.Cut(strings.TrimPrefix(types.ExprString(expression), "*"), "[")
	if qualifier, name, qualified := strings.Cut(name, "."); qualified {
		return qualifier, name
	}
	return "", name
}

func (w *walk) visitFields(in scope, fields []markers.FieldInfo, path string) error {
	for _, field := range fields {
		if w.visited++; w.visited > MaxFields {
			return fmt.Errorf("%s: the kind has more than the limit of %d fields", place(in.pkg, field.RawField.Pos()), MaxFields)
		}
		tag := strings.Split(field.Tag.Get("json"), ",")
		if slices.Equal(tag, []string{"-"}) || field.Name != "" && !ast.IsExported(field.Name) {
			continue
		}
		below := path
		if inlined := slices.Contains(tag[1:], "inline") || field.Name+tag[0] == ""; !inlined {
			below = strings.TrimPrefix(path+"."+cmp.Or(tag[0], field.Name), ".")
			w.note(field, below)
		}
		if err := w.visit(in, field.RawField.Type, below); err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) note(field markers.FieldInfo, path string) {
	if other, taken := w.found[path]; len(field.Markers[markerName]) == 0 || taken && other.depth <= len(w.expanding) {
		return
	}
	if field.Name == "" {
		_, field.Name = splitName(field.RawField.Type)
	}
	w.found[path] = marked{field, len(w.expanding)}
}
