package skua_test

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/skua/skua"
)

// checksumHandler does its computing on s, so that a flood of requests cannot
// take more than the scheduler's share of the machine.
func checksumHandler(s *skua.Scheduler) http.HandlerFunc {
	return func(rw http.ResponseWriter, r *http.Request) {
		// Unlike WithTimeout, this deadline covers the time in the queue too.
		ctx, cancel := context.WithTimeout(r.Context(), 10*time.Second)
		defer cancel()
		priority := skua.High
		if r.URL.Query().Has("batch") {
			priority = skua.Low
		}

		var sum uint32
		err := s.Run(ctx, func(*skua.Worker) error {
			sum = crc32.ChecksumIEEE([]byte(r.URL.Path))
			return nil
		}, skua.WithPriority(priority), skua.NoWait())

		switch {
		case err == nil:
			rw.Header().Set("Checksum", fmt.Sprintf("%08x", sum))
		case errors.Is(err, context.DeadlineExceeded), errors.Is(err, skua.ErrQueueFull), errors.Is(err, skua.ErrClosed):
			http.Error(rw, "busy", http.StatusServiceUnavailable)
		default:
			http.Error(rw, "failed", http.StatusInternalServerError)
		}
	}
}

// stopService stops the server first, since its handlers still need the
// scheduler. Then it drains the scheduler, and aborts whatever outlasts grace.
func stopService(server *http.Server, s *skua.Scheduler, grace time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	err := errors.Join(server.Shutdown(ctx), s.Shutdown(ctx))

	// Cancelled tasks need time of their own to return. Abort reports no
	// failure, so a second Shutdown collects any that came after the first.
	ctx, cancel = context.WithTimeout(context.Background(), grace)
	defer cancel()
	return errors.Join(err, s.Abort(ctx), s.Shutdown(ctx))
}

// A request handler with a deadline, a priority and load shedding, and the
// order in which to shut it down.
func Example_service() {
	s, err := skua.New(skua.Config{Workers: 1, QueueLimit: 1, Name: "checksums"})
	if err != nil {
		log.Fatal(err)
	}
	server := httptest.NewServer(checksumHandler(s))
	defer server.Close()
	get := func(path string) {
		response, err := server.Client().Get(server.URL + path)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(response.Status, response.Header.Values("Checksum"))
		if err := response.Body.Close(); err != nil {
			log.Fatal(err)
		}
	}

	get("/skua")

	// With the slot taken and the queue full, a request is turned away at once.
	release := make(chan struct{})
	for range 2 {
		if err := s.SubmitWait(context.Background(), func(*skua.Worker) { <-release }); err != nil {
			log.Fatal(err)
		}
	}
	get("/skua?batch")
	close(release)

	fmt.Println("stopped:", stopService(server.Config, s, 10*time.Second))
	// Output:
	// 200 OK [d046b806]
	// 503 Service Unavailable []
	// stopped: <nil>
}
