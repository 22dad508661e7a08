// Package contract has no code. Its tests check the promises of
// docs/promises.md from outside, through the exported API of skua and par alone.
package contract
