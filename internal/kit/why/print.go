package why

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/opwright/opwright/internal/format/passes"
	"github.com/opwright/opwright/internal/kit/connect"
	"github.com/opwright/opwright/internal/kit/paint"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
)

const poll = 500 * time.Millisecond

// Write prints the passes, oldest first, and then the present.
func (s *Story) Write(out io.Writer) error {
	var text strings.Builder
	brush := paint.For(out)
	for _, pass := range s.Passes {
		layout := time.TimeOnly
		if time.Since(pass.Began) > 12*time.Hour {
			layout = time.DateTime
		}
		colour := map[string]paint.Colour{"changed": paint.Green, "failed": paint.Red}[pass.Result]
		fmt.Fprintf(&text, "%s  %s  %s\n", pass.Began.Local().Format(layout), brush(colour, fmt.Sprintf("%-9s in %-8s", pass.Result, pass.Duration.Duration)), printable(pass.Cause))
		for _, change := range pass.Changes {
			fmt.Fprintf(&text, "%*s  %s\n", len(layout), "", printable(change))
		}
	}
	if s.Note != "" {
		fmt.Fprintln(&text, s.Note)
	}
	fmt.Fprintf(&text, "\n%s %s\n", brush(paint.Bold, "Now: "), printable(s.State))
	if s.Progress != nil && s.Progress.Failure.Result != "" {
		result := strings.ReplaceAll("The failed task's result:\n"+printable(s.Progress.Failure.Result), "\n", "\n        ")
		fmt.Fprintf(&text, "      %s\n", result)
	}
	_, err := fmt.Fprintf(out, "%s%s %s\n", &text, brush(paint.Bold, "Next:"), s.Next)
	return err
}

// printable keeps a command's output, or text from a resource's author, from steering the reader's terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}

// Follow shows a story, and then what is new in it, until ctx ends or the resource goes.
func Follow(ctx context.Context, c *connect.Cluster, ref kube.Ref, show func(*Story) error) error {
	var shown *Story
	for ; ctx.Err() == nil; time.Sleep(poll) {
		now, err := Read(ctx, c, ref)
		switch {
		case shown != nil && errors.Is(err, ErrMissing):
			return show(&Story{Resource: ref, State: "Deleted", Next: "never"})
		case shown != nil && (cluster.IsTransient(err) || ctx.Err() != nil):
			continue
		case err != nil:
			return err
		}
		earlier, news := cmp.Or(shown, &Story{}), *now
		news.Passes = slices.DeleteFunc(slices.Clone(now.Passes), func(pass passes.Pass) bool {
			return slices.ContainsFunc(earlier.Passes, func(other passes.Pass) bool { return other.Began.Equal(pass.Began) })
		})
		shown = now
		if len(news.Passes) > 0 || news.steadyState != earlier.steadyState {
			if err := show(&news); err != nil {
				return err
			}
		}
	}
	return nil
}
