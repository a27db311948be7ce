package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// choice is a flag that takes one of a few words.
type choice struct {
	value   string
	allowed []string
}

// choose adds such a flag. The first word is its default.
func choose(cmd *cobra.Command, name, short, usage string, allowed ...string) *string {
	c := &choice{allowed[0], allowed}
	cmd.Flags().VarP(c, name, short, usage+": "+strings.Join(allowed, ", "))
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
	return &c.value
}

func (c *choice) String() string { return c.value }

func (c *choice) Type() string { return "string" }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("use one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}

// ignored accepts flags of Operator SDK's that have no work to do here.
func ignored(cmd *cobra.Command, name, short string) {
	cmd.Flags().StringP(name, short, "", "")
	_ = cmd.Flags().MarkHidden(name)
}

func printJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// firstOr is a command's optional argument.
func firstOr(args []string, otherwise string) string { return append(args, otherwise)[0] }
