package version

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"
)

// Command prints the version in Operator SDK's form.
func Command(program string) *cobra.Command {
	return &cobra.Command{Use: "version", Short: "Print the version", Args: cobra.NoArgs, Run: func(*cobra.Command, []string) {
		fmt.Printf("%s version: %q, commit: %q, go version: %q, GOOS: %q, GOARCH: %q\n", program, Version, Commit, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	}}
}
