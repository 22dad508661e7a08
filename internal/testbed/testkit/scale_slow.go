//go:build !(amd64 || arm64) || purego || race

package testkit

const slowBuild = true
