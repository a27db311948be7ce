package descriptors

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"strconv"
	"strings"

	"golang.org/x/tools/go/packages"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-tools/pkg/loader"
	"sigs.k8s.io/controller-tools/pkg/markers"
)

// Source is a project's Go code. It follows names through their imports, and parses a package only when one leads there.
type Source struct {
	collector *markers.Collector
	roots     []*loader.Package
	positions *token.FileSet
	parsed    map[*loader.Package]*declarations
}

// declarations are the types of one package.
type declarations struct {
	pkg     *loader.Package
	types   map[string]*markers.TypeInfo
	structs map[*ast.StructType][]markers.FieldInfo
}

// named identifies a Go type.
type named struct {
	*declarations
	*markers.TypeInfo
}

// NewSource has no packages yet.
func NewSource() *Source {
	return &Source{collector: newCollector(), positions: token.NewFileSet(), parsed: map[*loader.Package]*declarations{}}
}

// Load adds the packages that kinds are looked for in.
func (s *Source) Load(patterns ...string) error {
	roots, err := loader.LoadRootsWithConfig(&packages.Config{Mode: packages.NeedModule, Fset: s.positions}, patterns...)
	if err != nil {
		return fmt.Errorf("loading the Go packages %s: %w", strings.Join(patterns, ", "), err)
	}
	s.roots = append(s.roots, roots...)
	return nil
}

// LoadIfThere adds the package of an import path, and reports whether there is one.
func (s *Source) LoadIfThere(path string) bool {
	roots, err := loader.LoadRootsWithConfig(&packages.Config{Mode: packages.NeedModule, Fset: s.positions}, path)
	if err != nil || len(roots) != 1 || len(roots[0].GoFiles) == 0 {
		return false
	}
	s.roots = append(s.roots, roots...)
	return true
}

// ErrNoType says that no package has a kind's Go type.
var ErrNoType = errors.New("no Go type")

// find returns the type of a kind. Of several, the one in the package with this import path wins.
func (s *Source) find(gvk schema.GroupVersionKind, importPath string) (found named, err error) {
	var rival string
	for _, pkg := range s.roots {
		all, err := s.declarationsOf(pkg)
		if err != nil {
			return found, err
		}
		marked, _ := markers.PackageMarkers(s.collector, pkg)
		version, _ := marked.Get("versionName").(string)
		info := all.types[gvk.Kind]
		switch {
		case info == nil || marked.Get("kubebuilder:skip") != nil || marked.Get("groupName") != gvk.Group || cmp.Or(version, pkg.Name) != gvk.Version:
		case pkg.PkgPath == importPath:
			return named{all, info}, nil
		case found.TypeInfo != nil:
			rival = place(pkg, info.RawSpec.Pos())
		default:
			found = named{all, info}
		}
	}
	if found.TypeInfo == nil {
		return found, ErrNoType
	} else if rival != "" {
		return found, fmt.Errorf("%s and %s both declare %s: set its path in PROJECT, or mark one package +kubebuilder:skip", place(found.pkg, found.RawSpec.Pos()), rival, gvk)
	}
	return found, nil
}

func (s *Source) declarationsOf(pkg *loader.Package) (*declarations, error) {
	if known := s.parsed[pkg]; known != nil {
		return known, nil
	}
	pkg.Fset = s.positions
	all := &declarations{pkg, map[string]*markers.TypeInfo{}, map[*ast.StructType][]markers.FieldInfo{}}
	_, err := s.collector.MarkersInPackage(pkg)
	if err = locate(pkg, err); len(pkg.Errors) > 0 {
		return nil, fmt.Errorf("the Go package %s does not load: %w", pkg.ID, pkg.Errors[0])
	}
	for _, file := range pkg.Syntax {
		err = errors.Join(err, checkSpelling(pkg, file))
		declareAnonymousStructs(file)
	}
	if err != nil {
		return nil, err
	}
	_ = markers.EachType(s.collector, pkg, func(info *markers.TypeInfo) {
		all.types[info.Name] = info
		if body, isStruct := info.RawSpec.Type.(*ast.StructType); isStruct {
			all.structs[body] = info.Fields
		}
		for _, field := range info.Fields {
			err = errors.Join(err, checkHalves(pkg, field))
		}
	})
	s.parsed[pkg] = all
	return all, err
}

// declareAnonymousStructs is for controller-tools, which gives the comments of fields only for structs that are declared.
func declareAnonymousStructs(file *ast.File) {
	extra := &ast.GenDecl{Tok: token.TYPE}
	ast.PreorderStack(file, nil, func(node ast.Node, parents []ast.Node) bool {
		if body, isStruct := node.(*ast.StructType); isStruct {
			if _, declared := parents[len(parents)-1].(*ast.TypeSpec); !declared {
				extra.Specs = append(extra.Specs, &ast.TypeSpec{Name: ast.NewIdent("_"), Type: body})
			}
		}
		_, isFunction := node.(*ast.FuncDecl)
		return !isFunction
	})
	file.Decls = append(file.Decls, extra)
}

// resolve finds the type that a name means in the file of another. It is zero for one that can have no markers.
func (s *Source) resolve(from named, qualifier, name string) (named, error) {
	if info := from.types[name]; qualifier == "" && info != nil {
		return named{from.declarations, info}, nil
	}
	for _, spec := range from.RawFile.Imports {
		path, _ := strconv.Unquote(spec.Path.Value)
		pkg := from.pkg.Imports()[path]
		// Neither Go's nor Kubernetes' own packages have these markers, and the latter are slow to parse.
		if pkg == nil || pkg.Module == nil && len(pkg.Errors) == 0 || strings.HasPrefix(path, "k8s.io/") {
			continue
		}
		known := pkg.Name
		if spec.Name != nil {
			known = spec.Name.Name
		}
		// A package that is missing has no name to compare.
		if known != cmp.Or(qualifier, ".") && (known != "" || qualifier == "") {
			continue
		}
		all, err := s.declarationsOf(pkg)
		if err != nil {
			return named{}, err
		} else if info := all.types[name]; info != nil {
			return named{all, info}, nil
		}
	}
	return named{}, nil
}
