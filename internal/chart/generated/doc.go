// Package generated lets a chart's random values, certificates and times be drawn once and remembered.
//
// A draw is one call of a generating function, and a landing is a field of the output that depends on it.
// Resolve goes through these steps:
//
//  1. A survey renders with new values, and finds each draw's landings (survey.go, probe.go).
//  2. The landings say whether the value must last (lifetime.go).
//  3. Each lasting draw gets an identity from its subchart, calls, loop items and landings (identity.go).
//  4. Exact rules pair draws with remembered entries (rules.go). What they leave open may be an error (doubt.go).
//  5. If there is prior output, values are read back from it (recover.go, read.go, invert.go, pins.go).
//  6. The final render uses those values, and draws the rest anew (resolve.go).
package generated
