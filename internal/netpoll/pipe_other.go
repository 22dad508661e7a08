//go:build !unix

package netpoll

// awaitPoll does nothing where a pipe cannot be polled.
func awaitPoll() {}
