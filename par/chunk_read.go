package par

import (
	"fmt"
	"io"
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// maxChunkDelay is how long whole records wait for their chunk to fill. Less would pass on a
	// quiet pipe's lines sooner, and cut more short chunks from a source that is merely slow.
	maxChunkDelay = 100 * time.Millisecond

	// maxEmptyReads trades patience with a reader that returns (0, nil) against spinning on it.
	maxEmptyReads = 100
)

// A chunkReader appends an input to a buffer, and can stop waiting for a Read that stalls.
type chunkReader struct {
	r       io.Reader
	buf     []byte     // read and not yet delivered
	err     error      // what ended the input
	filling *chunkFill // under way, and writing just past the end of buf
}

// A chunkFill is a goroutine that reads. A short Read does not tell whether the next one will
// block (decompressors and decoders return little at a time), so the only way to deliver both full
// chunks and a quiet pipe's last lines is to watch the clock from outside the Read.
type chunkFill struct {
	arrived atomic.Int64 // bytes read that buf does not cover yet
	stop    atomic.Bool
	done    chan struct{}

	// Written by the goroutine, and read once done is closed.
	err      error
	returned bool // false after a panic or Goexit
	panicked any
}

// read reads once, on this goroutine, into room, which must directly follow buf.
func (c *chunkReader) read(room []byte) {
	n, err := readSome(c.r, room)
	c.buf, c.err = c.buf[:len(c.buf)+n], err
}

// skip drops the next n bytes of the input, or as many as it has.
func (c *chunkReader) skip(n int64) {
	buffered := min(n, int64(len(c.buf)))
	c.buf, n = c.buf[buffered:], n-buffered
	if n == 0 || c.err != nil {
		return
	}
	// A file that is a pipe or a terminal has a Seek method that fails.
	if seeker, ok := c.r.(io.Seeker); ok {
		if _, err := seeker.Seek(n, io.SeekCurrent); err == nil {
			return
		}
	}
	for scratch := make([]byte, minChunkBuffer); n > 0 && c.err == nil; {
		var got int
		got, c.err = readSome(c.r, scratch[:min(n, minChunkBuffer)])
		n -= int64(got)
	}
}

// fillPromptly reads at least want bytes into room, or up to an error. If that takes too long it
// returns false with what has arrived, and await must be called before the next read.
func (c *chunkReader) fillPromptly(room []byte, want int) bool {
	c.filling = &chunkFill{done: make(chan struct{})}
	go c.filling.run(c.r, room, want)

	timer := time.NewTimer(maxChunkDelay)
	defer timer.Stop()
	select {
	case <-c.filling.done:
		c.await()
		return true
	case <-timer.C:
		c.filling.stop.Store(true)
		c.takeArrived()
		return false
	}
}

// await ends any fill that is under way. A panic or Goexit in its Read happens again here.
func (c *chunkReader) await() {
	fill := c.filling
	if fill == nil {
		return
	}
	<-fill.done
	c.takeArrived()
	c.err, c.filling = fill.err, nil
	if fill.panicked != nil {
		panic(fill.panicked)
	}
	if !fill.returned {
		runtime.Goexit()
	}
}

func (c *chunkReader) takeArrived() {
	c.buf = c.buf[:len(c.buf)+int(c.filling.arrived.Swap(0))]
}

func (f *chunkFill) run(r io.Reader, room []byte, want int) {
	defer func() {
		f.panicked = recover()
		close(f.done)
	}()
	for got := 0; got < want && f.err == nil && !f.stop.Load(); {
		var n int
		n, f.err = readSome(r, room[got:])
		got += n
		f.arrived.Add(int64(n))
	}
	f.returned = true
}

// readSome returns at least one byte, or an error.
func readSome(r io.Reader, p []byte) (int, error) {
	for range maxEmptyReads {
		n, err := r.Read(p)
		if n < 0 || n > len(p) {
			return 0, fmt.Errorf("the reader claims %d bytes for a buffer of %d", n, len(p))
		}
		if n > 0 || err != nil {
			return n, err
		}
	}
	return 0, io.ErrNoProgress
}
