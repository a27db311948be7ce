package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var tutorialStep = regexp.MustCompile("(?s)```(sh|text)\n(.*?)\n```|Stop it with Ctrl-C")

// Not parallel: compiling a Go project would starve the tests that count passes in a given time.
func TestTutorialsWorkAsWritten(t *testing.T) {
	for _, kind := range []string{"helm", "ansible", "go"} {
		t.Run(kind, func(t *testing.T) {
			page, err := os.ReadFile(filepath.Join(root, "docs/tutorials", kind+".md"))
			if err != nil {
				t.Fatal(err)
			}
			a := newAuthor(t)
			var dev *devRun
			for _, step := range tutorialStep.FindAllStringSubmatch(string(page), -1) {
				switch language, text := step[1], step[2]; {
				case text == "opwright dev":
					dev = a.dev(text)
				case language == "sh":
					a.run(text)
				case language == "text":
					for _, line := range strings.Split(text, "\n") {
						dev.shows(line)
					}
				default:
					dev.stop()
				}
			}
			a.sees("cat dist/install.yaml", "kind: CustomResourceDefinition", "name: Ready", "-operator:0.1.0")
		})
	}
}
