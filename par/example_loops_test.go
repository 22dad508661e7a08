package par_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skua/skua"
	"github.com/skua/skua/par"
)

// startScheduler keeps the examples short. Call stop when the work is done.
func startScheduler() (s *skua.Scheduler, stop func()) {
	s, err := skua.New(skua.Config{})
	if err != nil {
		log.Fatal(err)
	}
	return s, func() {
		if err := s.Close(); err != nil {
			log.Fatal(err)
		}
	}
}

func ExampleFor() {
	s, stop := startScheduler()
	defer stop()

	squares := make([]int, 6)
	err := par.For(context.Background(), s, 0, len(squares), func(_ *skua.Worker, i int) error {
		squares[i] = i * i
		return nil
	})
	fmt.Println(squares, err)
	// Output: [0 1 4 9 16 25] <nil>
}

// Range suits items so cheap that a call for each would cost more than the work.
func ExampleRange() {
	s, stop := startScheduler()
	defer stop()

	pixels := []int{0, 55, 200, 255}
	err := par.Range(context.Background(), s, 0, len(pixels), func(_ *skua.Worker, lo, hi int) error {
		for i := lo; i < hi; i++ {
			pixels[i] = 255 - pixels[i]
		}
		return nil
	})
	fmt.Println(pixels, err)
	// Output: [255 200 55 0] <nil>
}

func ExampleMap() {
	s, stop := startScheduler()
	defer stop()

	fmt.Println(par.Map(context.Background(), s, []string{"90s", "0.5h"}, func(_ *skua.Worker, text string) (time.Duration, error) {
		return time.ParseDuration(text)
	}))
	// Output: [1m30s 30m0s] <nil>
}

func ExampleFilter() {
	s, stop := startScheduler()
	defer stop()

	fmt.Println(par.Filter(context.Background(), s, []int64{7, 8, 91, 97, 7919}, func(_ *skua.Worker, n int64) (bool, error) {
		return big.NewInt(n).ProbablyPrime(0), nil
	}))
	// Output: [7 97 7919] <nil>
}

func ExampleReduce() {
	s, stop := startScheduler()
	defer stop()

	sum := func(_ *skua.Worker, piece []float64) (float64, error) {
		total := 0.0
		for _, x := range piece {
			total += x
		}
		return total, nil
	}
	add := func(a, b float64) float64 { return a + b }
	fmt.Println(par.Reduce(context.Background(), s, slices.Repeat([]float64{0.25}, 100_000), sum, add))
	// Output: 25000 <nil>
}

// Fold suits an accumulator that is too large to make for every piece, such as a histogram.
func ExampleFold() {
	s, stop := startScheduler()
	defer stop()

	text := strings.Repeat("great skua ", 10_000)
	counts, err := par.Fold(context.Background(), s, 0, len(text),
		func() *[256]int { return new([256]int) },
		func(_ *skua.Worker, counts *[256]int, lo, hi int) (*[256]int, error) {
			for _, letter := range []byte(text[lo:hi]) {
				counts[letter]++
			}
			return counts, nil
		},
		func(a, b *[256]int) *[256]int {
			for letter, n := range b {
				a[letter] += n
			}
			return a
		})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(counts['a'], counts['k'])
	// Output: 20000 10000
}

// The range may be far longer than could ever be searched.
func ExampleFind() {
	s, stop := startScheduler()
	defer stop()

	fmt.Println(par.Find(context.Background(), s, 1_000_000, math.MaxInt64, func(_ *skua.Worker, n int64) (bool, error) {
		return big.NewInt(n).ProbablyPrime(0), nil
	}))
	// Output: 1000003 true <nil>
}

func ExampleScan() {
	s, stop := startScheduler()
	defer stop()

	balance := []int{100, -30, 45, -15}
	err := par.Scan(context.Background(), s, balance, func(a, b int) int { return a + b })
	fmt.Println(balance, err)
	// Output: [100 70 115 100] <nil>
}

// The slots that help with a Low sort leave it for any other work.
func ExamplePriority() {
	s, stop := startScheduler()
	defer stop()

	index := []string{"tern", "auk", "skua"}
	err := par.Sort(context.Background(), s, index, par.Priority(skua.Low))
	fmt.Println(index, err)
	// Output: [auk skua tern] <nil>
}

func ExampleItemError() {
	s, stop := startScheduler()
	defer stop()

	_, err := par.Map(context.Background(), s, []string{"1", "2", "three"}, func(_ *skua.Worker, text string) (int, error) {
		return strconv.Atoi(text)
	})
	if item, ok := errors.AsType[*par.ItemError](err); ok {
		fmt.Println(item.Index, errors.Is(item, strconv.ErrSyntax))
	}
	// Output: 2 true
}

func ExampleLimit() {
	s, stop := startScheduler()
	defer stop()

	connections := make(chan struct{}, 3)
	err := par.For(context.Background(), s, 0, 100, func(w *skua.Worker, _ int) error {
		select {
		case connections <- struct{}{}:
			w.Block(func() { <-connections }) // Stands for a query.
			return nil
		default:
			return errors.New("too many connections")
		}
	}, par.Limit(cap(connections)))
	fmt.Println(err)
	// Output: <nil>
}

// Grain suits a body with a fixed cost for each piece, such as a transaction.
func ExampleGrain() {
	s, stop := startScheduler()
	defer stop()

	countRows := func(_ *skua.Worker, batch []string) (int, error) { return len(batch), nil }
	smallest, err := par.Reduce(context.Background(), s, make([]string, 10_000), countRows,
		func(a, b int) int { return min(a, b) }, par.Grain(500))
	fmt.Println(smallest >= 500, err)
	// Output: true <nil>
}

// An item's error is delivered in its place, and the stream carries on.
func ExampleStream() {
	s, stop := startScheduler()
	defer stop()

	words := func(yield func(string, error) bool) {
		scanner := bufio.NewScanner(strings.NewReader("1\ntwo\n3\n"))
		for scanner.Scan() {
			if !yield(scanner.Text(), nil) {
				return
			}
		}
		if err := scanner.Err(); err != nil {
			yield("", err)
		}
	}
	parse := func(_ *skua.Worker, word string) (int, error) { return strconv.Atoi(word) }

	for n, err := range par.Stream(context.Background(), s, words, parse) {
		if item, ok := errors.AsType[*par.ItemError](err); ok {
			fmt.Printf("line %d: %v\n", item.Index+1, item.Err)
			continue
		}
		if err != nil { // Reading failed, or the stream was cut short.
			fmt.Println(err)
			break
		}
		fmt.Println(n)
	}
	// Output:
	// 1
	// line 2: strconv.Atoi: parsing "two": invalid syntax
	// 3
}
