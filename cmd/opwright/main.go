// Command opwright scaffolds, runs and packages Kubernetes operators.
package main

import "github.com/opwright/opwright/internal/kit/cli"

func main() { cli.Main() }
