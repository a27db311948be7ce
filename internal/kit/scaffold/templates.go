package scaffold

import (
	"bytes"
	"embed"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"text/template"

	"github.com/opwright/opwright/internal/fsutil"
)

// Each folder is a set of files. A name's .tmpl is dropped, and [[ ]] is used because Jinja and Make have the braces.
//
//go:embed all:templates
var templates embed.FS

func render(file string, data any) ([]byte, error) {
	parsed, err := template.New(path.Base(file)).Delims("[[", "]]").Option("missingkey=error").ParseFS(templates, file, "templates/common/*.part")
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = parsed.Execute(&text, data)
	return text.Bytes(), err
}

// renderSet writes the files of one set into a folder.
func renderSet(set, folder string, data any) error {
	tree, root := map[string][]byte{}, "templates/"+set+"/"
	err := fs.WalkDir(templates, root[:len(root)-1], func(file string, _ fs.DirEntry, err error) error {
		if name, isFile := strings.CutSuffix(strings.TrimPrefix(file, root), ".tmpl"); isFile && err == nil {
			tree[name], err = render(file, data)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("rendering the %s files: %w", set, err)
	}
	return fsutil.Write(folder, tree)
}
