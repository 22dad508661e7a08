package par_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/par"
)

type chunkFunc func(r io.Reader, size int, opts ...par.ChunkOption) iter.Seq2[par.Chunk, error]

var chunkFuncs = map[string]chunkFunc{"lines": par.LineChunks, "csv": csvChunkFunc(','), "ReadCSV": headlessChunks}

// headlessChunks is ReadCSV as a chunkFunc.
func headlessChunks(r io.Reader, size int, opts ...par.ChunkOption) iter.Seq2[par.Chunk, error] {
	_, chunks, _ := par.ReadCSV(r, size, par.CSVFormat{NoHeader: true}, opts...) // chunks repeats the error
	return func(yield func(par.Chunk, error) bool) {
		chunks(func(chunk par.CSVChunk, err error) bool { return yield(chunk.Chunk, err) })
	}
}

func csvChunkFunc(comma rune) chunkFunc {
	return func(r io.Reader, size int, opts ...par.ChunkOption) iter.Seq2[par.Chunk, error] {
		return par.CSVChunks(r, size, comma, opts...)
	}
}

// eachChunkFunc runs test in simulated time, where a busy machine cannot make a reader look slow.
func eachChunkFunc(t *testing.T, test func(*testing.T, chunkFunc)) {
	for name, split := range chunkFuncs {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, split) })
		})
	}
}

func collectChunks(seq iter.Seq2[par.Chunk, error]) (chunks []par.Chunk, last error) {
	for chunk, err := range seq {
		if last != nil {
			return nil, errors.New("a pair followed an error")
		}
		if last = err; err == nil {
			chunks = append(chunks, chunk)
		}
	}
	return chunks, last
}

func chunkTexts(chunks []par.Chunk) (texts []string) {
	for _, chunk := range chunks {
		texts = append(texts, string(chunk.Data))
	}
	return texts
}

type chunkReadFunc func([]byte) (int, error)

func (f chunkReadFunc) Read(p []byte) (int, error) { return f(p) }

// endlessText is a line that never ends.
type endlessText struct{}

func (endlessText) Read(p []byte) (int, error) {
	for n := copy(p, "x"); n < len(p); {
		n += copy(p[n:], p[:n])
	}
	return len(p), nil
}

func TestChunksCutAtLineEnds(t *testing.T) {
	eachChunkFunc(t, func(t *testing.T, split chunkFunc) {
		for _, test := range []struct {
			input string
			size  int
			want  []string
		}{
			{"", 4, nil},
			{"\n\n\n", 2, []string{"\n\n", "\n"}},
			{"a\nb\nc", 4, []string{"a\nb\n", "c"}},
			{"a\r\nb\r\n", 5, []string{"a\r\n", "b\r\n"}},
			{"a\rb\rc\n", 2, []string{"a\rb\rc\n"}},
			{"\uFEFFa\nb\n", 1, []string{"\uFEFFa\n", "b\n"}},
			{"a\nlong line\nb\nc\n", 4, []string{"a\n", "long line\n", "b\nc\n"}},
			{"a\nb", math.MaxInt, []string{"a\nb"}},
		} {
			chunks, err := collectChunks(split(strings.NewReader(test.input), test.size))
			require.NoError(t, err)
			assert.Equal(t, test.want, chunkTexts(chunks), "%q at size %d", test.input, test.size)
		}
	})
}

func TestCSVChunksKeepQuotedFieldsWhole(t *testing.T) {
	for _, test := range []struct {
		name    string
		comma   rune
		records []string
	}{
		{"line ends in a field", ',', []string{"a,\"b\nc\"\r\n", "\"\n\"\"\n\"\n", "d"}},
		{"stray quote", ',', []string{"5\" nail,a\n", "b,c\n", "6\" nail,\"d\ne\"\n", "f\n"}},
		{"byte order mark", ',', []string{"\uFEFF\"a\nb\",c\n", "\uFEFF\"d\n", "e\n"}},
		{"another separator", ';', []string{"a,\"b\n", "c;\"d\ne\"\n"}},
		{"wide separator", '§', []string{"aç\"b\n", "c§\"d\ne\"§f\n", "g\n"}},
		{"quote never closed", ',', []string{"a\n", "\"b\nc\nd\n"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			input := strings.Join(test.records, "")
			chunks, err := collectChunks(par.CSVChunks(strings.NewReader(input), 1, test.comma))
			require.NoError(t, err, test.name)
			assert.Equal(t, test.records, chunkTexts(chunks), test.name)
			for size := 1; size <= len(input)+1; size++ {
				checkCSVChunks(t, []byte(input), size, size%3+1, test.comma)
			}
		})
	}
}

func TestChunksRefuseBadArguments(t *testing.T) {
	refused := func(t *testing.T, seq iter.Seq2[par.Chunk, error], cause string) {
		t.Helper()
		chunks, err := collectChunks(seq)
		assert.Empty(t, chunks)
		assert.ErrorIs(t, err, skua.ErrInvalid)
		assert.ErrorContains(t, err, cause)
	}
	eachChunkFunc(t, func(t *testing.T, split chunkFunc) {
		refused(t, split(nil, 1), "reader is nil")
		refused(t, split(strings.NewReader("a"), 0), "size 0")
		refused(t, split(strings.NewReader("a"), -1), "size -1")
	})
	for _, comma := range []rune{0, '"', '\r', '\n', '\uFFFD', -1, 0xD800, 0x110000} {
		refused(t, par.CSVChunks(strings.NewReader("a"), 1, comma), "cannot separate")
	}
}

func TestChunksEndWithReadErrorAfterWholeLines(t *testing.T) {
	eachChunkFunc(t, func(t *testing.T, split chunkFunc) {
		for _, cause := range []error{io.ErrUnexpectedEOF, fmt.Errorf("connection lost: %w", io.EOF)} {
			for _, size := range []int{1, 4, 100} {
				r := io.MultiReader(strings.NewReader("a\nb\ncut sho"), iotest.ErrReader(cause))
				chunks, err := collectChunks(split(iotest.DataErrReader(r), size))
				assert.Equal(t, "a\nb\n", strings.Join(chunkTexts(chunks), ""))
				assert.ErrorIs(t, err, cause)
				assert.ErrorContains(t, err, "line 3")
			}
		}
	})
}

func TestChunksReportBrokenReaders(t *testing.T) {
	eachChunkFunc(t, func(t *testing.T, split chunkFunc) {
		for count, want := range map[int]string{0: io.ErrNoProgress.Error(), -1: "claims -1", 1 << 30: "claims"} {
			_, err := collectChunks(split(chunkReadFunc(func([]byte) (int, error) { return count, nil }), 8))
			assert.ErrorContains(t, err, want)
		}
	})
}

func TestChunksPassOnReadersPanicAndGoexit(t *testing.T) {
	eachChunkFunc(t, func(t *testing.T, split chunkFunc) {
		readThen := func(end func()) {
			last := chunkReadFunc(func([]byte) (int, error) { end(); return 0, io.EOF })
			_, err := collectChunks(split(io.MultiReader(strings.NewReader("a\n"), last), 100))
			t.Errorf("the loop ended as usual, with error %v", err)
		}
		assert.PanicsWithValue(t, "torn", func() { readThen(func() { panic("torn") }) })
		go readThen(runtime.Goexit)
		synctest.Wait()
	})
}

func TestChunksLimitRecordLength(t *testing.T) {
	const limit = 64 << 20
	for _, test := range []struct {
		name       string
		size, text int
		end        string
		fits       bool
	}{
		{"at the limit", 1 << 20, limit, "", true},
		{"past it by the line end", 1 << 20, limit, "\n", false},
		{"within a larger size", limit + 1, limit, "\n", true},
		{"a gibibyte", 1, 1 << 30, "\n", false},
	} {
		t.Run(test.name, func(t *testing.T) {
			text := &io.LimitedReader{R: endlessText{}, N: int64(test.text)}
			r := io.MultiReader(strings.NewReader("a\n"), text, strings.NewReader(test.end))
			chunks, err := collectChunks(par.LineChunks(r, test.size))
			if test.fits {
				require.NoError(t, err)
				require.Equal(t, 2, len(chunks))
				assert.Equal(t, test.text+len(test.end), len(chunks[1].Data))
				return
			}
			assert.Equal(t, 1, len(chunks))
			assert.ErrorIs(t, err, bufio.ErrTooLong)
			assert.ErrorContains(t, err, "line 2:")
			assert.LessOrEqual(t, int64(test.text)-text.N, int64(limit+1), "bytes read")
		})
	}
}

func TestCSVChunksNameTheLineOfAnUnclosedQuote(t *testing.T) {
	r := io.MultiReader(strings.NewReader("\"a\nb\"\nc,\"d\ne\n"), endlessText{})
	_, err := collectChunks(par.CSVChunks(r, 1<<20, ','))
	assert.ErrorIs(t, err, bufio.ErrTooLong)
	assert.ErrorContains(t, err, "line 3:")
	assert.ErrorContains(t, err, "a quote is still open")
}

func TestChunksNameCarriageReturnsInAnEndlessLine(t *testing.T) {
	_, err := collectChunks(par.LineChunks(io.MultiReader(strings.NewReader("a\rb\r"), endlessText{}), 1<<20))
	assert.ErrorIs(t, err, bufio.ErrTooLong)
	assert.ErrorContains(t, err, "a carriage return alone")
}

func TestChunksBelongToTheReceiver(t *testing.T) {
	eachChunkFunc(t, func(t *testing.T, split chunkFunc) {
		line := 1
		for chunk, err := range split(strings.NewReader(strings.Repeat("abc\n", 20_000)), 9) {
			require.NoError(t, err)
			require.Equal(t, par.Chunk{Data: []byte("abc\nabc\n"), FirstLine: line, Offset: int64(line-1) * 4}, chunk)
			clear(chunk.Data[:cap(chunk.Data)])
			line += 2
		}
		assert.Equal(t, 20_001, line)
	})
}

func TestChunksResumeAfterBreak(t *testing.T) {
	eachChunkFunc(t, func(t *testing.T, split chunkFunc) {
		seq := split(strings.NewReader("a\nb\n"), 2)
		for _, err := range seq {
			require.NoError(t, err)
			break
		}
		chunks, err := collectChunks(seq)
		require.NoError(t, err)
		assert.Equal(t, []par.Chunk{{Data: []byte("b\n"), FirstLine: 2, Offset: 2}}, chunks)
	})
}

func TestChunksRepeatTheirError(t *testing.T) {
	eachChunkFunc(t, func(t *testing.T, split chunkFunc) {
		seq := split(iotest.ErrReader(io.ErrUnexpectedEOF), 2)
		for range 2 {
			_, err := collectChunks(seq)
			assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
		}
	})
}

func TestChunksRefuseASecondLoopDuringARead(t *testing.T) {
	eachChunkFunc(t, func(t *testing.T, split chunkFunc) {
		r, w := io.Pipe()
		seq := split(r, 2)
		go func() {
			_, err := collectChunks(seq)
			assert.NoError(t, err)
		}()
		synctest.Wait()
		_, err := collectChunks(seq)
		assert.ErrorIs(t, err, skua.ErrInvalid)
		assert.ErrorContains(t, err, "another loop")
		require.NoError(t, w.Close())
	})
}

func TestChunksDeliverWholeLinesFromAQuietPipe(t *testing.T) {
	eachChunkFunc(t, func(t *testing.T, split chunkFunc) {
		// The second input fills the first buffer exactly, so no Read is short.
		for _, lines := range []string{"a\nb\n", strings.Repeat("a\n", 16<<10-1)} {
			r, w := io.Pipe()
			delivered := make(chan struct{}, 2)
			go func() {
				_, err := io.WriteString(w, lines+"ha")
				assert.NoError(t, err)
				<-delivered
				_, err = io.WriteString(w, "lf\n")
				assert.NoError(t, err)
				<-delivered
				assert.NoError(t, w.Close())
			}()
			var got []string
			for chunk, err := range split(r, 1<<20) {
				require.NoError(t, err)
				got = append(got, string(chunk.Data))
				delivered <- struct{}{}
			}
			assert.Equal(t, []string{lines, "half\n"}, got)
		}
	})
}

func TestChunksKeepUpWithATrickle(t *testing.T) {
	eachChunkFunc(t, func(t *testing.T, split chunkFunc) {
		reading := false
		trickle := chunkReadFunc(func(p []byte) (int, error) {
			reading = true
			time.Sleep(30 * time.Millisecond)
			reading = false
			return copy(p, "a\n"), nil
		})
		for chunk, err := range split(trickle, 1<<20) {
			require.NoError(t, err)
			assert.Equal(t, 4, bytes.Count(chunk.Data, []byte("\n")), "the first line and 100 ms more")
			break
		}
		assert.False(t, reading, "a Read outlived the loop")
	})
}
