// Command demo runs an example operator on the sandbox and narrates what it observes. Run it with `make demo`.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

type story struct {
	flags  []string
	scenes func(*stage) []scene
}

var stories = map[string]story{
	"helm":    {[]string{"--reconcile-period=" + period.String()}, helmStory},
	"ansible": {[]string{"--proxy-port=0"}, ansibleStory},
}

func main() {
	if len(os.Args) != 2 || stories[os.Args[1]].scenes == nil {
		fmt.Fprintln(os.Stderr, "Usage: demo EXAMPLE, from the repository's root, where EXAMPLE is a folder under examples/")
		os.Exit(2)
	}
	if err := play(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "\nThe demo failed:", err)
		os.Exit(1)
	}
	fmt.Println("\nEvery step did what it should. The sandbox is gone again.")
}

type scene struct {
	title string
	play  func() error
}

func play(example string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	s := &stage{ctx: ctx, example: example}
	defer func() { err = errors.Join(err, s.close(err != nil)) }()
	for i, scene := range append([]scene{{"Start a control plane and the operator", s.open}}, stories[example].scenes(s)...) {
		fmt.Printf("\n%d. %s\n", i+1, scene.title)
		if err := scene.play(); err != nil {
			return fmt.Errorf("%s: %w", scene.title, err)
		}
	}
	return nil
}
