package main

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"math"
	"os"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// readSize trades system calls against memory.
	readSize = 256 << 10

	// toTheEnd is the end of a text whose length is not known.
	toTheEnd = math.MaxInt64
)

// A text is what a source holds, unzipped, as UTF-8 and with no byte order mark. Every offset in
// this program counts bytes of it. A plain file's can be read anywhere; any other only forwards.
type text struct {
	plain io.ReaderAt // nil unless the source is a plain file

	stream io.Reader
	offset int64  // of the stream's next byte
	kept   []byte // the bytes just before offset, which can be read again

	file *os.File // to close
}

func openText(path string) (*text, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	t, err := newText(file, file)
	if err != nil {
		_ = file.Close() // only read
	}
	return t, err
}

// newText reads source, which is the regular file given, if that is not nil.
func newText(source io.Reader, file *os.File) (*text, error) {
	const bom = "\uFEFF"
	buffered := bufio.NewReaderSize(source, readSize)
	start, err := buffered.Peek(len(bom))
	if err != nil && err != io.EOF { //nolint:errorlint // io.Reader ends with EOF itself
		return nil, err
	}
	t := &text{file: file}
	source = buffered
	switch {
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		if source, err = gzip.NewReader(buffered); err != nil {
			return nil, err
		}
	case file == nil, bytes.HasPrefix(start, []byte("\xff\xfe")), bytes.HasPrefix(start, []byte("\xfe\xff")):
	case string(start) == bom:
		t.plain = io.NewSectionReader(file, int64(len(bom)), toTheEnd)
	default:
		t.plain = file
	}
	// Invalid UTF-8 passes through, to be reported with its line instead of replaced.
	t.stream = transform.NewReader(source, unicode.BOMOverride(transform.Nop))
	return t, nil
}

func (t *text) close() {
	_ = t.file.Close() // only read
}

// canResumeAt reports whether chunks can be read from offset. par.From looks at the byte before it.
func (t *text) canResumeAt(offset int64) bool {
	return t.plain != nil || max(offset-1, 0) >= t.offset-int64(len(t.kept))
}

// readAt is one Read from the given offset, which the text must not have left behind.
func (t *text) readAt(p []byte, offset int64) (int, error) {
	if t.plain != nil {
		return t.plain.ReadAt(p, offset)
	}
	if back := t.offset - offset; back > 0 {
		return copy(p, t.kept[int64(len(t.kept))-back:]), nil
	}
	if err := t.skipTo(context.Background(), offset); err != nil {
		return 0, err
	}
	n, err := t.stream.Read(p)
	if n > 0 {
		t.offset, t.kept = t.offset+int64(n), []byte{p[n-1]}
	}
	return n, err
}

// skipTo discards a stream up to offset. That may take minutes, so it watches ctx.
func (t *text) skipTo(ctx context.Context, offset int64) error {
	for t.plain == nil && t.offset < offset && ctx.Err() == nil {
		n, err := io.CopyN(io.Discard, t.stream, min(offset-t.offset, readSize))
		if t.offset, t.kept = t.offset+n, nil; err != nil {
			return err
		}
	}
	return ctx.Err()
}

// A window reads a text as a file that has just been opened, and that stops at a movable end.
type window struct {
	text   *text
	offset int64
	end    atomic.Int64 // par's chunkers may be reading on another goroutine while it moves
}

func (t *text) window(end int64) *window {
	w := &window{text: t}
	w.end.Store(end)
	return w
}

func (w *window) Read(p []byte) (int, error) {
	room := w.end.Load() - w.offset
	if room <= 0 {
		return 0, io.EOF
	}
	n, err := w.text.readAt(p[:min(int64(len(p)), room)], w.offset)
	w.offset += int64(n)
	return n, err
}

// Seek moves forwards from where the window stands, which is all that par.From asks.
func (w *window) Seek(distance int64, whence int) (int64, error) {
	if whence != io.SeekCurrent || distance < 0 {
		return 0, os.ErrInvalid
	}
	w.offset += distance
	return w.offset, nil
}
