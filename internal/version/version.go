// Package version says which build this is.
package version

// Set by the linker.
var (
	Version = "unknown"
	Commit  = "unknown"
)
