// Package opwright holds the source that is written into users' projects, since this module is not published.
package opwright

import "embed"

// Trigger has the trigger package. Its tests are not for users.
//
//go:embed trigger/*.go
var Trigger embed.FS
