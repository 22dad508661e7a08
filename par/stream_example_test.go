package par_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skua/skua"
	"github.com/skua/skua/par"
)

// The payments of one account take turns, so its balance needs no lock.
func ExampleStreamByKey() {
	s, stop := startScheduler()
	defer stop()

	type account struct {
		owner   string
		balance int
	}
	type payment struct {
		to     *account
		amount int
	}
	ann, bo := &account{owner: "Ann"}, &account{owner: "Bo"}
	payments := par.FromSeq(slices.Values([]payment{{ann, 10}, {bo, 5}, {ann, -3}, {bo, 1}}))
	payee := func(p payment) *account { return p.to }
	pay := func(_ *skua.Worker, p payment) (account, error) {
		p.to.balance += p.amount
		return *p.to, nil
	}

	for after, err := range par.StreamByKey(context.Background(), s, payments, payee, pay) {
		fmt.Println(after, err)
	}
	// Output:
	// {Ann 10} <nil>
	// {Bo 5} <nil>
	// {Ann 7} <nil>
	// {Bo 6} <nil>
}

func ExampleBatch() {
	ids := par.FromSeq(slices.Values([]int{1, 2, 3, 4, 5}))
	for batch, err := range par.Batch(ids, 2, time.Minute) {
		fmt.Println(batch, err)
	}
	// Output:
	// [1 2] <nil>
	// [3 4] <nil>
	// [5] <nil>
}

// A stage that returns a slice can drop an item, or turn it into many.
func ExampleFlatten() {
	s, stop := startScheduler()
	defer stop()

	lines := par.FromSeq(strings.Lines("great skua\n\narctic skua\n"))
	split := func(_ *skua.Worker, line string) ([]string, error) { return strings.Fields(line), nil }
	for word, err := range par.Flatten(par.Stream(context.Background(), s, lines, split)) {
		fmt.Println(word, err)
	}
	// Output:
	// great <nil>
	// skua <nil>
	// arctic <nil>
	// skua <nil>
}

func ExampleFromSeq() {
	for word, err := range par.FromSeq(strings.FieldsSeq("great skua")) {
		fmt.Println(word, err)
	}
	// Output:
	// great <nil>
	// skua <nil>
}

// The channel stays open and idle, and the loop can still be left at once.
func ExampleFromChan() {
	s, stop := startScheduler()
	defer stop()

	ctx, commands := context.Background(), make(chan string, 2)
	commands <- "go"
	commands <- "quit"
	shout := func(_ *skua.Worker, command string) (string, error) { return strings.ToUpper(command), nil }
	for command, err := range par.Stream(ctx, s, par.FromChan(ctx, commands), shout) {
		if fmt.Println(command, err); command == "QUIT" {
			break
		}
	}
	// Output:
	// GO <nil>
	// QUIT <nil>
}

// The first item cannot end until the second has been delivered, which in input order would be never.
func ExampleUnordered() {
	s, stop := startScheduler()
	defer stop()

	delivered := make(chan struct{}, 2)
	fetch := func(w *skua.Worker, name string) (string, error) {
		if name == "slow" {
			w.Block(func() { <-delivered })
		}
		return name, nil
	}
	names := par.FromSeq(slices.Values([]string{"slow", "quick"}))
	for name, err := range par.Stream(context.Background(), s, names, fetch, par.Unordered()) {
		fmt.Println(name, err)
		delivered <- struct{}{}
	}
	// Output:
	// quick <nil>
	// slow <nil>
}

// A line that is longer than the limit is let in alone.
func ExampleLimitBytes() {
	s, stop := startScheduler()
	defer stop()

	chunks := par.LineChunks(strings.NewReader("short\n"+strings.Repeat("long ", 100)+"\nshort\n"), 8)
	countWords := func(_ *skua.Worker, chunk par.Chunk) (int, error) {
		return len(strings.Fields(string(chunk.Data))), nil
	}
	for words, err := range par.Stream(context.Background(), s, chunks, countWords, par.LimitBytes(64)) {
		fmt.Println(words, err)
	}
	// Output:
	// 1 <nil>
	// 100 <nil>
	// 1 <nil>
}
