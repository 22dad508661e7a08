//go:build unix

package netpoll

import (
	"os"
	"syscall"
)

// The pipe is made on first use, and lasts as long as the process. turn guards it.
var (
	reader syscall.RawConn
	writer *os.File
	token  [1]byte
)

// awaitPoll parks until the runtime has polled. A turn is only a courtesy, so an error, such as
// a process that is out of descriptors, just skips it.
func awaitPoll() {
	if reader == nil {
		r, w, err := os.Pipe()
		if err != nil {
			return
		}
		reader, _ = r.SyscallConn() // it fails only for a nil file
		writer = w
	}
	// Read calls its function, and if that returns false, waits for the poller and calls it again.
	sent := false
	_ = reader.Read(func(fd uintptr) (done bool) {
		if sent {
			_, _ = syscall.Read(int(fd), token[:])
			return true
		}
		_, err := writer.Write(token[:])
		sent = true
		return err != nil
	})
}
