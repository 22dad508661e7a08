//go:build explore

// Contention prints how often the scheduler's most contended word would pass between cores, for each
// task of several workloads. It runs the shipped source on the model in package explore, and so gives
// the same counts on any machine:
//
//	go run -tags explore ./internal/testbed/contention
package main

import (
	"flag"
	"fmt"
	"log"
	"regexp"
	"runtime"
	"time"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/explore"
)

func main() {
	var size size
	slots := flag.Int("slots", 64, "the scheduler's Workers")
	only := flag.String("run", "", "a `regexp` that picks workloads")
	flag.IntVar(&size.tasks, "tasks", 1<<18, "in each workload")
	flag.DurationVar(&size.work, "work", time.Microsecond, "that each task takes")
	flag.Parse()
	log.SetFlags(0)
	wanted, err := regexp.Compile(*only)
	if err != nil {
		log.Fatalf("-run: %v", err)
	}
	if *slots < 1 || size.tasks < 1 || size.work <= 0 {
		log.Fatal("-slots, -tasks and -work must be positive")
	}
	fmt.Println("| Workload | Busy slots | Passes | Of the word at | Fetches | Of the word at |")
	fmt.Println("|---|--:|--:|---|--:|---|")
	for _, load := range workloads {
		if !wanted.MatchString(load.name) {
			continue
		}
		traffic, failure := explore.Simulate(func() { measure(load, *slots, size) })
		if failure != nil {
			log.Fatalf("%s: %s", load.name, failure.Message)
		}
		perTask := func(h explore.Hotspot) string {
			return fmt.Sprintf("%.3f | `%s`", float64(h.Count)/float64(size.tasks), h.Site)
		}
		fmt.Printf("| %s | %.1f | %s | %s |\n", load.name, float64(traffic.Work)/float64(traffic.Elapsed), perTask(traffic.Passes), perTask(traffic.Fetches))
	}
}

func measure(load workload, slots int, size size) {
	// A scheduler decides when it is made how many of its slots may spin.
	cores := runtime.GOMAXPROCS(slots)
	s, err := skua.New(skua.Config{Workers: slots})
	runtime.GOMAXPROCS(cores)
	check(err)
	explore.Settle()
	explore.Measure(func() { check(load.run(s, size)) })
	check(s.Close())
}

func check(err error) {
	if err != nil {
		explore.Failf("%v", err)
	}
}
