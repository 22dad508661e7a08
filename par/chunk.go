package par

import (
	"fmt"
	"io"
	"iter"

	"github.com/skua/skua"
)

// A Chunk is a run of whole records, and its place in the input.
type Chunk struct {
	Data      []byte // never empty; the receiver's to keep, change or append to
	FirstLine int    // the line that Data starts on, counting from 1
	Offset    int64  // the number of bytes before Data
}

// Size returns the length of Data, which is what a Stream's limit in bytes counts.
func (c Chunk) Size() int { return len(c.Data) }

// startLine lets the error of a Stream's item name a line, which an operator can find, and not an index.
func (c Chunk) startLine() int { return c.FirstLine }

// LineChunks reads r and cuts it at line ends into chunks of about size bytes, to feed [Stream].
// A line ends with "\n" or with the input. Nothing is decoded or dropped: the chunks put end to
// end are the input, with any "\r" and byte order mark.
//
// A chunk holds as many lines as fit in size bytes, or one longer line alone. If r is slow to fill
// a chunk, as a quiet pipe is, the whole lines in hand go out after about 100 ms. To allow that,
// r.Read may be called on another goroutine, though never twice at once, and leaving the loop waits
// for a Read that is under way.
//
// Ranging over the sequence again goes on after the last chunk that it yielded, or repeats its
// error. A Stream takes chunks ahead of its results, so after one that ended early it gives an
// error that wraps [skua.ErrInvalid]: resume with [From] instead.
//
// An error is the last pair, and follows every whole line before it. An error from r is wrapped with
// the number of the line that it cut short, which is not delivered. A line of more than
// max(size, 64 MiB) bytes, its line end included, gives an error that names it and wraps
// [bufio.ErrTooLong]. A nil r, a size below 1 or a bad option gives an error that wraps
// [skua.ErrInvalid].
func LineChunks(r io.Reader, size int, opts ...ChunkOption) iter.Seq2[Chunk, error] {
	c, err := newChunker(r, size, opts)
	if err != nil {
		return onlyError[Chunk](err)
	}
	return c.all
}

// onlyError returns the sequence whose one pair is err.
func onlyError[C any](err error) iter.Seq2[C, error] {
	return func(yield func(C, error) bool) {
		var none C
		yield(none, err)
	}
}

func invalidChunking(format string, args ...any) error {
	return fmt.Errorf("%w: %s", skua.ErrInvalid, fmt.Sprintf(format, args...))
}
