// Package paint colours text, on a terminal only.
package paint

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/term"
)

// Colour is a terminal's code for one.
type Colour int

// The colours.
const (
	Plain  Colour = 0
	Bold   Colour = 1
	Red    Colour = 31
	Green  Colour = 32
	Yellow Colour = 33
	Cyan   Colour = 36
)

// Brush colours some text.
type Brush func(Colour, string) string

// For returns the brush for an output. It honours NO_COLOR.
func For(out io.Writer) Brush {
	file, isFile := out.(*os.File)
	plain := !isFile || !term.IsTerminal(int(file.Fd())) || os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb"
	return func(colour Colour, text string) string {
		if plain || colour == Plain {
			return text
		}
		return fmt.Sprintf("\x1b[%dm%s\x1b[0m", colour, text)
	}
}
