package par_test

import (
	"bufio"
	"bytes"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skua/skua/par"
)

var (
	plainFields  = []string{"7", "Stercorarius", "2026-01-02", "3.25", ""}
	quotedFields = []string{`""`, `"a"`, `"b,c"`, `"say ""hi"""`, "\"two\nlines\"", `"Stercorarius"`}
)

// chunkBenchInput returns 32 MiB of rows whose fields are drawn at random, so that a scanner's
// branches cannot be learnt.
func chunkBenchInput(comma string, fields ...string) []byte {
	random := rand.New(rand.NewPCG(1, 2))
	var data []byte
	for len(data) < 32<<20 {
		for range 7 {
			data = append(append(data, fields[random.IntN(len(fields))]...), comma...)
		}
		data = append(data, "end\r\n"...)
	}
	return data
}

func BenchmarkChunks(b *testing.B) {
	for _, bench := range []struct {
		name  string
		split chunkFunc
		input func() []byte
	}{
		{"lines/short", chunkFuncs["lines"], func() []byte { return chunkBenchInput(",", plainFields...) }},
		{"lines/one of 4 MiB", chunkFuncs["lines"], func() []byte { return bytes.Repeat([]byte("x"), 4<<20) }},
		{"lines/one of 60 MiB", chunkFuncs["lines"], func() []byte { return bytes.Repeat([]byte("x"), 60<<20) }},
		{"csv/plain", chunkFuncs["csv"], func() []byte { return chunkBenchInput(",", plainFields...) }},
		{"csv/all quoted", chunkFuncs["csv"], func() []byte { return chunkBenchInput(",", quotedFields...) }},
		{"csv/only quotes", chunkFuncs["csv"], func() []byte { return chunkBenchInput(",", `""`, `""""`) }},
		{"csv/stray quotes", chunkFuncs["csv"], func() []byte { return chunkBenchInput(",", `5" nail`, `"a"`, "b") }},
		{"csv/only stray quotes", chunkFuncs["csv"], func() []byte { return chunkBenchInput(",", `5" nail`, "7", "Stercorarius") }},
		{"csv/wide comma", csvChunkFunc('§'), func() []byte { return chunkBenchInput("§", quotedFields...) }},
		{"csv/one of 4 MiB", chunkFuncs["csv"], func() []byte { return oneQuotedField(4 << 20) }},
		{"csv/one of 60 MiB", chunkFuncs["csv"], func() []byte { return oneQuotedField(60 << 20) }},
	} {
		b.Run(bench.name, func(b *testing.B) {
			data := bench.input()
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				total := 0
				for chunk, err := range bench.split(bytes.NewReader(data), 256<<10) {
					if err != nil {
						b.Fatal(err)
					}
					total += len(chunk.Data)
				}
				require.Equal(b, len(data), total)
			}
		})
	}
}

func oneQuotedField(length int) []byte {
	const line = "a line of prose, with \"\"quotes\"\", in one long field\n"
	return []byte(`"` + strings.Repeat(line, length/len(line)) + "\"\n")
}

func BenchmarkChunksRefuseGiBLine(b *testing.B) {
	for name, split := range chunkFuncs {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, err := collectChunks(split(io.LimitReader(endlessText{}, 1<<30), 256<<10))
				require.ErrorIs(b, err, bufio.ErrTooLong)
			}
		})
	}
}

func BenchmarkRecords(b *testing.B) {
	for _, bench := range []struct {
		name   string
		comma  string
		fields []string
		format par.CSVFormat
	}{
		{"plain", ",", plainFields, par.CSVFormat{}},
		{"all quoted", ",", quotedFields, par.CSVFormat{}},
		{"leading space", ", ", plainFields, par.CSVFormat{TrimLeadingSpace: true}},
		{"wide comma", "§", plainFields, par.CSVFormat{Comma: '§'}},
	} {
		b.Run(bench.name, func(b *testing.B) {
			data := chunkBenchInput(bench.comma, bench.fields...)
			_, chunks, err := par.ReadCSV(bytes.NewReader(data), 64<<10, bench.format)
			require.NoError(b, err)
			for chunk, err := range chunks {
				require.NoError(b, err)
				b.SetBytes(int64(chunk.Size()))
				b.ReportAllocs()
				for b.Loop() {
					for _, err := range chunk.Records() {
						if err != nil {
							b.Fatal(err)
						}
					}
				}
				break
			}
		})
	}
}
