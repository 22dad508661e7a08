package par_test

import (
	"io"
	"math"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/par"
)

// eachResumer runs test for each chunker, with readers that can seek and readers that cannot.
func eachResumer(t *testing.T, test func(t *testing.T, resume func(input string, from par.ChunkOption) ([]par.Chunk, error))) {
	readers := map[string]func(string) io.Reader{
		"seeking":    func(s string) io.Reader { return strings.NewReader(s) },
		"discarding": func(s string) io.Reader { return readInSteps([]byte(s), 1001) },
		"past a title": func(s string) io.Reader {
			r := strings.NewReader("title\n" + s)
			_, err := r.Seek(int64(len("title\n")), io.SeekStart)
			require.NoError(t, err)
			return r
		},
	}
	eachChunkFunc(t, func(t *testing.T, split chunkFunc) {
		for _, open := range readers {
			test(t, func(input string, from par.ChunkOption) ([]par.Chunk, error) {
				return collectChunks(split(open(input), 20_000, from))
			})
		}
	})
}

func TestFromResumesAtEachChunk(t *testing.T) {
	eachResumer(t, func(t *testing.T, resume func(string, par.ChunkOption) ([]par.Chunk, error)) {
		for _, end := range []string{"\n", "last"} {
			input := strings.Repeat("\uFEFFa,b\r\n", 12_000) + end
			want, err := resume(input, par.ChunkOption{})
			require.NoError(t, err)
			require.Greater(t, len(want), 3)
			for i, chunk := range want {
				got, err := resume(input, par.From(chunk.Offset, chunk.FirstLine))
				require.NoError(t, err)
				require.Equal(t, want[i:], got)
			}
			got, err := resume(input, par.From(int64(len(input)), 12_002))
			require.NoError(t, err)
			assert.Empty(t, got)
		}
	})
}

func TestFromRefusesAPlaceThatIsNoChunks(t *testing.T) {
	eachResumer(t, func(t *testing.T, resume func(string, par.ChunkOption) ([]par.Chunk, error)) {
		for from, cause := range map[par.ChunkOption]string{
			par.From(-1, 1):            "offsets count from 0",
			par.From(3, 0):             "lines from 1",
			par.From(0, 2):             "lines from 1",
			par.From(1, 2):             "starts there",
			par.From(70_000, 2):        "offset 70000, line 2: no line starts there",
			par.From(90_001, 2):        "the input is shorter",
			par.From(math.MaxInt64, 2): "the input is shorter",
		} {
			chunks, err := resume(strings.Repeat("ab\n", 30_000), from)
			assert.Empty(t, chunks)
			testkit.AssertInvalid(t, err, cause)
		}
	})
}

func TestFromSeeks(t *testing.T) {
	eachChunkFunc(t, func(t *testing.T, split chunkFunc) {
		input := strings.NewReader(strings.Repeat("a\n", 1<<20))
		read := 0
		r := struct {
			io.Reader
			io.Seeker
		}{chunkReadFunc(func(p []byte) (int, error) {
			n, err := input.Read(p)
			read += n
			return n, err
		}), input}
		chunks, err := collectChunks(split(r, 100, par.From(2<<20-2, 1<<20)))
		require.NoError(t, err)
		assert.Equal(t, []par.Chunk{{Data: []byte("a\n"), FirstLine: 1 << 20, Offset: 2<<20 - 2}}, chunks)
		assert.Less(t, read, 100_000)
	})
}

func TestFromDiscardsFromAPipe(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Skip("this port has no pipes:", err)
	}
	_, err = w.WriteString("one\ntwo\n")
	require.NoError(t, err)
	require.NoError(t, w.Close())
	chunks, err := collectChunks(par.LineChunks(r, 100, par.From(4, 2)))
	require.NoError(t, err)
	assert.Equal(t, []par.Chunk{{Data: []byte("two\n"), FirstLine: 2, Offset: 4}}, chunks)
	require.NoError(t, r.Close())
}

func TestFromReportsAReadError(t *testing.T) {
	eachChunkFunc(t, func(t *testing.T, split chunkFunc) {
		r := io.MultiReader(strings.NewReader("a\nb\n"), iotest.ErrReader(testkit.ErrBoom))
		_, err := collectChunks(split(r, 100, par.From(8, 5)))
		assert.ErrorIs(t, err, testkit.ErrBoom)
		assert.ErrorContains(t, err, "line 5")
	})
}
