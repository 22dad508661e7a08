package par_test

import (
	"bytes"
	"encoding/csv"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua/par"
)

const strayRow = "1,\"Big\" Joe,3\n"

func TestCSVChunksOutliveAStrayQuote(t *testing.T) {
	const head, size = "id,name,n\n" + strayRow, 256 << 10
	mebibyte := bytes.Repeat([]byte("2,"+strings.Repeat("x", 1019)+",4\n"), 1024)
	for _, mebibytes := range []int{2, 70} {
		parts := []io.Reader{strings.NewReader(head)}
		for range mebibytes {
			parts = append(parts, bytes.NewReader(mebibyte))
		}
		good, badLines := 0, []int(nil)
		for chunk, err := range par.CSVChunks(io.MultiReader(parts...), size, ',') {
			require.NoError(t, err)
			require.LessOrEqual(t, len(chunk.Data), size)
			for _, outcome := range readCSVChunk(t, chunk, ',', false) {
				if outcome.err == nil {
					good++
					continue
				}
				assert.ErrorIs(t, outcome.err, csv.ErrQuote)
				badLines = append(badLines, outcome.line)
			}
		}
		assert.Equal(t, 1+1024*mebibytes, good)
		assert.Equal(t, []int{2}, badLines)
	}
}

func TestCSVChunksSuitALazyReaderUpToALimit(t *testing.T) {
	const closing = "end\"\n"
	eachStep := func(test func(step int)) { test(4093); test(1 << 30) }
	for size, limit := range map[int]int{1000: 1 << 20, 2 << 20: 2 << 20} {
		lazyRecord := func(length int) string {
			return strayRow + strings.Repeat("\n", length-len(strayRow)-len(closing)) + closing
		}
		eachStep(func(step int) {
			chunks, err := collectChunks(par.CSVChunks(readInSteps([]byte(lazyRecord(limit)+"a\n"), step), size, ','))
			require.NoError(t, err)
			assert.Equal(t, limit, len(chunks[0].Data), "a record at the limit stays whole")

			// After the long record, a short one of the same kind is kept whole again.
			short := lazyRecord(3000)
			input := lazyRecord(limit+1) + strings.Repeat("a\n", size) + short
			chunks, err = collectChunks(par.CSVChunks(readInSteps([]byte(input), step), size, ','))
			require.NoError(t, err)
			assert.LessOrEqual(t, len(chunks[0].Data), min(size, limit+1-len(closing)))
			assert.True(t, bytes.HasSuffix(chunks[len(chunks)-1].Data, []byte(short)))
		})
	}
}

func TestCSVChunksKeepQuotedFieldsWholeAfterStrayQuotes(t *testing.T) {
	// The lazy reader takes each quote here as text, so it never ends a record.
	data := bytes.Repeat([]byte(strayRow+"2,\"a\n\"\"b\"\"\n"+strings.Repeat("c", 500)+"\" d\n"), 5000)
	want := readCSVChunk(t, par.Chunk{Data: data, FirstLine: 1}, ',', false)
	for _, size := range []int{1, 1000, 100_000} {
		var got []csvOutcome
		for chunk, err := range par.CSVChunks(bytes.NewReader(data), size, ',') {
			require.NoError(t, err)
			if chunk.Offset < int64(len(data))-1<<20 {
				require.LessOrEqual(t, len(chunk.Data), max(size, 600))
			}
			got = append(got, readCSVChunk(t, chunk, ',', false)...)
		}
		require.True(t, assert.ObjectsAreEqual(want, got), "size %d", size)
	}
}
