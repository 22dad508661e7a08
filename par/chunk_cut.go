package par

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/skua/skua/internal/bridge"
)

const (
	// maxRecord bounds a record that is longer than the chunk size. More would admit longer
	// records, and let an input with no line ends take more memory before it is refused.
	maxRecord = 64 << 20

	// maxLazyRecord is how far CSVChunks looks for a record end that suits a lazy reader too. More
	// would keep longer records whole for that reader, and make a larger chunk of a stray quote.
	maxLazyRecord = 1 << 20

	// minChunkBuffer trades the number of reads at small chunk sizes against the memory that a
	// small input, or one small chunk that the receiver keeps, holds on to.
	minChunkBuffer = 32 << 10

	byteOrderMark = "\uFEFF"
)

// A chunker cuts an input into chunks. It examines each byte a fixed number of times, however long
// a record is and however short the reads are.
type chunker struct {
	inUse sync.Mutex // a Stream that has been left may still be waiting for this input
	in    chunkReader
	size  int
	limit int        // on the length of a record
	start chunkStart // where the first chunk is wanted

	grammar    *csvGrammar             // nil if every line is a record
	checkStart func(data []byte) error // may refuse the input, given its first chunk; or nil

	// A fallback, if there is one, replaces grammar for a stretch in which that finds no record end.
	fallback    *csvGrammar
	fallbackEnd int64 // the offset at which the last such stretch ends

	search recordSearch
	line   int   // of in.buf[0]
	offset int64 // of in.buf[0]
	stride int   // length of the next buffer; climbs to size, so that a huge size alone costs nothing
	err    error // what ended the chunks: a bare io.EOF after the last

	taker *bridge.Reader // the Stream that took the last chunk, or nil
}

// A recordSearch is the progress towards the end of one chunk. Its offsets are into the chunker's
// buffer, with whole <= scanned <= searched.
type recordSearch struct {
	whole    int      // whole records end here
	scanned  int      // the grammar has seen the lines up to here
	place    csvPlace // at scanned
	searched int      // no line ends between scanned and here
}

func newChunker(r io.Reader, size int, opts []ChunkOption) (*chunker, error) {
	if r == nil {
		return nil, invalidChunking("the reader is nil")
	}
	if size < 1 {
		return nil, invalidChunking("chunk size %d is below 1", size)
	}
	start, err := startOf(opts)
	if err != nil {
		return nil, err
	}
	return &chunker{in: chunkReader{r: r}, size: size, limit: max(size, maxRecord), start: start, line: 1}, nil
}

// all yields the chunks that are left.
func (c *chunker) all(yield func(Chunk, error) bool) {
	defer c.awaitRead()
	for {
		chunk, err := c.take()
		if err == io.EOF || !yield(chunk, err) || err != nil { //nolint:errorlint // a wrapped EOF is a failure
			return
		}
	}
}

// take is next from the wanted start, for one caller at a time, and with an error that lasts.
func (c *chunker) take() (chunk Chunk, _ error) {
	if !c.inUse.TryLock() {
		return Chunk{}, invalidChunking("another loop is still reading these chunks")
	}
	defer c.inUse.Unlock()
	for stage := c.taker; stage != nil; stage = stage.Next {
		if stage.Failed.Load() {
			c.taker, c.err = nil, invalidChunking("a Stream that ended early had read these chunks ahead: resume with From")
		}
	}
	if c.err == nil {
		c.taker, c.err = engine.Reader(), c.skipToStart()
	}
	if c.err == nil {
		chunk, c.err = c.next()
	}
	if c.err != nil {
		c.in.buf = nil
	}
	return chunk, c.err
}

// awaitRead waits for a Read that is under way, unless another loop is doing so.
func (c *chunker) awaitRead() {
	if c.inUse.TryLock() {
		defer c.inUse.Unlock()
		c.in.await()
	}
}

// next returns the next chunk, or a bare io.EOF after the last.
func (c *chunker) next() (Chunk, error) {
	c.in.await()
	for overdue := false; ; {
		c.findRecords()
		held, whole := len(c.in.buf), c.search.whole
		atEOF := c.in.err == io.EOF //nolint:errorlint // io.Reader ends with EOF itself
		switch {
		case atEOF && 0 < held && held < c.size:
			return c.cut(held)
		case whole > 0 && (held >= c.size || overdue || c.in.err != nil):
			return c.cut(whole)
		case held > c.limit:
			return Chunk{}, c.tooLong()
		case atEOF && held > 0:
			return c.cut(held)
		case atEOF:
			return Chunk{}, io.EOF
		case c.in.err != nil:
			return Chunk{}, fmt.Errorf("skua: reading line %d: %w", c.line, c.in.err)
		}

		room := c.makeRoom()
		if whole == 0 {
			c.in.read(room)
		} else {
			overdue = !c.in.fillPromptly(room, min(len(room), c.size-held))
		}
	}
}

// nextRecord returns a chunk of just one record, empty line or comment.
func (c *chunker) nextRecord() (Chunk, error) {
	defer func(size int) { c.size = size }(c.size)
	c.size = 1
	return c.next()
}

func (c *chunker) tooLong() error {
	cause := ""
	if record := c.in.buf[:c.limit]; bytes.IndexByte(record, '\n') >= 0 {
		cause = " (a quote is still open)"
	} else if bytes.IndexByte(record[:c.limit-1], '\r') >= 0 {
		cause = " (a carriage return alone does not end a line)"
	}
	return fmt.Errorf("skua: line %d: record is longer than %d bytes%s: %w", c.line, c.limit, cause, bufio.ErrTooLong)
}

// findRecords searches the bytes that have arrived since it was last called.
func (c *chunker) findRecords() {
	held := len(c.in.buf)
	if c.fallback == nil {
		c.searchTo(min(held, c.limit), c.grammar)
		return
	}
	if c.offset >= c.fallbackEnd {
		stretch := max(c.size, maxLazyRecord)
		c.searchTo(min(held, stretch), c.grammar)
		if c.search.whole > 0 || held <= stretch {
			return
		}
		c.search, c.fallbackEnd = recordSearch{}, c.offset+int64(stretch)
	}
	c.searchTo(min(held, c.limit), c.fallback)
}

// searchTo moves whole to the last record end within size bytes or, failing that, to the first
// one within stop bytes.
func (c *chunker) searchTo(stop int, g *csvGrammar) {
	s := &c.search
	if fit := min(stop, c.size); s.searched < fit {
		c.scanThrough(bytes.LastIndexByte(c.in.buf[s.searched:fit], '\n'), g)
		s.searched = fit
	}
	for s.whole == 0 && s.searched < stop {
		if !c.scanThrough(bytes.IndexByte(c.in.buf[s.searched:stop], '\n'), g) {
			s.searched = stop
		}
	}
}

// scanThrough scans up to the line end found at index i from searched. It reports false if i is -1.
func (c *chunker) scanThrough(i int, g *csvGrammar) bool {
	if i < 0 {
		return false
	}
	s := &c.search
	s.searched += i + 1
	lines := c.in.buf[s.scanned:s.searched]
	if c.offset == 0 && s.scanned == 0 {
		lines = bytes.TrimPrefix(lines, []byte(byteOrderMark))
	}
	end := len(lines)
	if g != nil {
		s.place, end = g.scan(s.place, lines)
	}
	if end > 0 {
		s.whole = s.searched - len(lines) + end
	}
	s.scanned = s.searched
	return true
}

// cut gives away the first n bytes of the buffer.
func (c *chunker) cut(n int) (Chunk, error) {
	if c.offset == 0 && c.checkStart != nil {
		if err := c.checkStart(c.in.buf[:n]); err != nil {
			return Chunk{}, err
		}
	}
	chunk := Chunk{Data: c.in.buf[:n:n], FirstLine: c.line, Offset: c.offset}
	c.line += bytes.Count(chunk.Data, []byte{'\n'})
	c.offset += int64(n)
	c.in.buf = c.in.buf[n:]
	if n > max(c.size, minChunkBuffer, len(c.in.buf)) {
		// Later chunks must not keep a long record's buffer alive.
		c.in.buf = slices.Clone(c.in.buf)
	}
	c.search = recordSearch{}
	return chunk, nil
}

// makeRoom returns the space after the buffered bytes for the next read.
func (c *chunker) makeRoom() []byte {
	held := len(c.in.buf)
	if held == cap(c.in.buf) {
		c.stride = max(minChunkBuffer, c.stride+min(c.stride, c.size-c.stride))
		length := c.stride
		if held >= c.size {
			length = max(length, 2*held)
			if length >= c.limit {
				length = c.limit + 1 // the extra byte tells a record at the limit from one past it
			}
		}
		c.in.buf = append(make([]byte, 0, max(length, held+1)), c.in.buf...)
	}
	return c.in.buf[held : held+min(c.stride, cap(c.in.buf)-held)]
}
