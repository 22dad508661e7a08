package par

import (
	"fmt"
	"io"
)

// A ChunkOption adjusts [LineChunks], [CSVChunks] or [ReadCSV]. A later one overrides an earlier.
type ChunkOption struct{ start *chunkStart }

// A chunkStart is the Offset and FirstLine of the first chunk.
type chunkStart struct {
	offset int64
	line   int
}

// From resumes at the Offset and FirstLine of a chunk from an earlier reading. Pass a reader that
// stands where the earlier one began, such as the file opened anew: ReadCSV reads the header again.
// What lies before offset is passed over by seeking if the reader can, and is otherwise discarded.
//
// From(0, 1) is the start of the input, and its length is an offset with no chunks left. An offset
// past that, inside a line or inside the header means that the input has changed, and gives an
// error that wraps [skua.ErrInvalid].
func From(offset int64, line int) ChunkOption { return ChunkOption{&chunkStart{offset, line}} }

func startOf(opts []ChunkOption) (chunkStart, error) {
	start := chunkStart{line: 1}
	for _, opt := range opts {
		if opt.start == nil {
			continue
		}
		if start = *opt.start; start.offset < 0 || start.line < 1 || start.offset == 0 && start.line != 1 {
			return start, start.misfit("offsets count from 0 and lines from 1")
		}
	}
	return start, nil
}

func (s chunkStart) misfit(cause string) error {
	return invalidChunking("cannot resume from offset %d, line %d: %s", s.offset, s.line, cause)
}

// skipToStart passes over what is left before the first chunk that is wanted.
func (c *chunker) skipToStart() error {
	if c.start.offset <= c.offset {
		return nil
	}
	// The byte before the start is kept, to see that a line ends there.
	c.in.skip(c.start.offset - c.offset - 1)
	c.hold(1)
	if len(c.in.buf) > 0 && c.in.buf[0] != '\n' {
		c.hold(2) // the last line needs no line end
	}
	switch held := len(c.in.buf); {
	case held > 0 && c.in.buf[0] == '\n':
	case held > 1:
		return c.start.misfit("no line starts there")
	case c.in.err != io.EOF: //nolint:errorlint // io.Reader ends with EOF itself
		return fmt.Errorf("skua: skipping to line %d: %w", c.start.line, c.in.err)
	case held == 0:
		return c.start.misfit("the input is shorter than that")
	}
	c.in.buf, c.offset, c.line = c.in.buf[1:], c.start.offset, c.start.line
	return nil
}

// hold reads until n bytes are buffered, or the input ends.
func (c *chunker) hold(n int) {
	for len(c.in.buf) < n && c.in.err == nil {
		c.in.read(c.makeRoom())
	}
}
