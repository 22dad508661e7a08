// Package interleavings has the scenarios that the explorer plays through the public API, a file for
// each protocol. They need the build tag "explore": see docs/testing.md.
package interleavings
