//go:build !linux || cgo

package renderer

// limitSelf does nothing. macOS has no such limit, and the threads of a C library take address space that cannot be foreseen.
func limitSelf(int64) error { return nil }
