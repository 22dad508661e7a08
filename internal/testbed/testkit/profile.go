package testkit

import (
	"compress/gzip"
	"encoding/binary"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

// A Sample is one stack of a profile.
type Sample struct {
	Stack  []string // names of functions
	Labels map[string]string
}

// Field numbers in pprof's profile.proto, each named for its message and field.
const (
	profileSample, profileLocation, profileFunction, profileString = 2, 4, 5, 6
	sampleLocation, sampleLabel                                    = 1, 3
	labelKey, labelValue                                           = 1, 2
	locationID, locationLine                                       = 1, 4
	lineFunction                                                   = 1
	functionID, functionName                                       = 1, 2
)

// Samples reads a profile that runtime/pprof wrote. A library for that would be a requirement
// of the module, and so reach every user's go.sum.
func Samples(t testing.TB, gzipped io.Reader) []Sample {
	t.Helper()
	r, err := gzip.NewReader(gzipped)
	require.NoError(t, err)
	data, err := io.ReadAll(r)
	require.NoError(t, err)
	profile := decode(data)
	text := func(m message, field uint64) string { return string(profile[profileString][m.number(field)]) }

	names := map[uint64]string{}
	for _, function := range profile.messages(profileFunction) {
		names[function.number(functionID)] = text(function, functionName)
	}
	frames := map[uint64][]string{}
	for _, location := range profile.messages(profileLocation) {
		id := location.number(locationID)
		for _, line := range location.messages(locationLine) {
			frames[id] = append(frames[id], names[line.number(lineFunction)])
		}
	}
	var samples []Sample
	for _, m := range profile.messages(profileSample) {
		sample := Sample{Labels: map[string]string{}}
		for _, id := range m.numbers(sampleLocation) {
			sample.Stack = append(sample.Stack, frames[id]...)
		}
		for _, label := range m.messages(sampleLabel) {
			sample.Labels[text(label, labelKey)] = text(label, labelValue)
		}
		samples = append(samples, sample)
	}
	return samples
}

// A message has the undecoded values of each field of a protocol buffer.
type message map[uint64][][]byte

// decode knows the two wire types that profiles use: varints, and bytes after their length.
func decode(data []byte) message {
	const lengthPrefixed = 2
	m := message{}
	for len(data) > 0 {
		key, n := binary.Uvarint(data)
		data = data[n:]
		value, n := binary.Uvarint(data)
		if key&7 == lengthPrefixed {
			data, n = data[n:], int(value)
		}
		m[key>>3], data = append(m[key>>3], data[:n]), data[n:]
	}
	return m
}

func (m message) messages(field uint64) (all []message) {
	for _, data := range m[field] {
		all = append(all, decode(data))
	}
	return all
}

// numbers reads a repeated field, packed or not.
func (m message) numbers(field uint64) (all []uint64) {
	for _, data := range m[field] {
		for len(data) > 0 {
			value, n := binary.Uvarint(data)
			all, data = append(all, value), data[n:]
		}
	}
	return all
}

func (m message) number(field uint64) uint64 {
	if all := m.numbers(field); len(all) > 0 {
		return all[0]
	}
	return 0
}
