package skua_test

import (
	"bytes"
	"context"
	"errors"
	"expvar"
	"fmt"
	"io"
	"log"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/skua/skua"
	"github.com/skua/skua/par"
)

// mustNew keeps the examples short. New fails only on a bad Config.
func mustNew(cfg skua.Config) *skua.Scheduler {
	s, err := skua.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	return s
}

// mustClose reports a failure of a submitted task that no Wait has reported.
func mustClose(s *skua.Scheduler) {
	if err := s.Close(); err != nil {
		log.Fatal(err)
	}
}

func ExampleNew() {
	s, err := skua.New(skua.Config{Workers: 4, Name: "thumbnails"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(s.Stats().Workers, "workers")
	fmt.Println(s.Close())

	_, err = skua.New(skua.Config{Workers: -1})
	fmt.Println(errors.Is(err, skua.ErrInvalid))
	// Output:
	// 4 workers
	// <nil>
	// true
}

func ExampleScheduler_Submit() {
	s := mustNew(skua.Config{})
	defer mustClose(s)

	squares := make([]int, 5)
	for i := range squares {
		if err := s.Submit(func(*skua.Worker) { squares[i] = i * i }); err != nil {
			log.Fatal(err)
		}
	}
	err := s.Wait(context.Background())
	fmt.Println(squares, err)
	// Output: [0 1 4 9 16] <nil>
}

// SubmitWait slows a producer to the pace of the workers, so the queue stays short.
func ExampleScheduler_SubmitWait() {
	s := mustNew(skua.Config{Workers: 2, QueueLimit: 8})

	var sum atomic.Int64
	for n := range int64(1000) {
		if err := s.SubmitWait(context.Background(), func(*skua.Worker) { sum.Add(n) }); err != nil {
			log.Fatal(err)
		}
	}
	mustClose(s)
	fmt.Println(sum.Load())
	// Output: 499500
}

func ExampleScheduler_Run() {
	s := mustNew(skua.Config{})
	defer mustClose(s)

	words := []string{"great", "arctic", "pomarine"}
	err := s.Run(context.Background(), func(w *skua.Worker) error {
		for i := range words {
			w.Spawn(func(*skua.Worker) { words[i] = strings.ToUpper(words[i]) })
		}
		return nil // Run itself returns only when the spawned tasks have ended too.
	})
	fmt.Println(words, err)
	// Output: [GREAT ARCTIC POMARINE] <nil>
}

// Wait reports a failure of a submitted task once, and can be used again.
func ExampleScheduler_Wait() {
	s := mustNew(skua.Config{})
	defer mustClose(s)

	if err := s.Submit(func(w *skua.Worker) { w.Fail(errors.New("disk full")) }); err != nil {
		log.Fatal(err)
	}
	fmt.Println(s.Wait(context.Background()))
	fmt.Println(s.Wait(context.Background()))
	// Output:
	// disk full
	// <nil>
}

func ExampleScheduler_Shutdown() {
	s := mustNew(skua.Config{})
	if err := s.Submit(func(*skua.Worker) { fmt.Println("accepted work still runs") }); err != nil {
		log.Fatal(err)
	}

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	fmt.Println(s.Shutdown(ctx))

	err := s.Submit(func(*skua.Worker) {})
	fmt.Println("refused:", errors.Is(err, skua.ErrClosed))
	// Output:
	// accepted work still runs
	// <nil>
	// refused: true
}

func ExampleScheduler_Close() {
	s := mustNew(skua.Config{Workers: 1})
	for _, step := range []string{"first", "second"} {
		if err := s.Submit(func(*skua.Worker) { fmt.Println(step) }); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(s.Close())
	// Output:
	// first
	// second
	// <nil>
}

func ExampleScheduler_Abort() {
	s := mustNew(skua.Config{Workers: 1})
	started := make(chan struct{})
	for range 10 {
		err := s.Submit(func(w *skua.Worker) {
			close(started)
			<-w.Context().Done()
			fmt.Println("aborted:", errors.Is(context.Cause(w.Context()), skua.ErrClosed))
		})
		if err != nil {
			log.Fatal(err)
		}
	}
	<-started

	if err := s.Abort(context.Background()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(s.Stats().Canceled, "never started")
	// Output:
	// aborted: true
	// 9 never started
}

func ExampleScheduler_Resize() {
	s := mustNew(skua.Config{Workers: 2})
	defer mustClose(s)

	if err := s.Resize(8); err != nil {
		log.Fatal(err)
	}
	fmt.Println(s.Stats().Workers)
	// Output: 8
}

func ExampleScheduler_Stats() {
	s := mustNew(skua.Config{})
	for _, input := range []string{"1", "two", "3"} {
		err := s.Run(context.Background(), func(*skua.Worker) error {
			_, err := strconv.Atoi(input)
			return err
		})
		if err != nil {
			fmt.Println("skipped", input)
		}
	}
	mustClose(s)

	stats := s.Stats()
	fmt.Println(stats.Submitted, "submitted,", stats.Completed, "completed,", stats.Failed, "failed")
	// Output:
	// skipped two
	// 3 submitted, 2 completed, 1 failed
}

// Package expvar serves what is published here at /debug/vars.
func ExampleScheduler_Stats_expvar() {
	s := mustNew(skua.Config{Workers: 4})
	defer mustClose(s)

	// A program makes this map once, with expvar.NewMap("schedulers").
	schedulers := new(expvar.Map)
	schedulers.Set("thumbnails", expvar.Func(func() any { return s.Stats() }))

	fmt.Println(schedulers)
	// Output:
	// {"thumbnails": {"Workers":4,"Running":0,"Suspended":0,"Queued":0,"Submitted":0,"Completed":0,"Failed":0,"Canceled":0,"Rejected":0,"Steals":0}}
}

func ExamplePanicError() {
	s := mustNew(skua.Config{OnPanic: func(p *skua.PanicError) { fmt.Println("OnPanic:", p.Value) }})
	defer mustClose(s)

	err := s.Run(context.Background(), func(*skua.Worker) error { panic("bad pixel") })
	if p, ok := errors.AsType[*skua.PanicError](err); ok {
		fmt.Println("Run:", p.Value)
	}
	// Output:
	// OnPanic: bad pixel
	// Run: bad pixel
}

func ExampleWithPriority() {
	s := mustNew(skua.Config{Workers: 1})
	defer mustClose(s)

	// This Run holds the only slot while both tasks join the queue.
	err := s.Run(context.Background(), func(*skua.Worker) error {
		return errors.Join(
			s.Submit(func(*skua.Worker) { fmt.Println("nightly report") }, skua.WithPriority(skua.Low)),
			s.Submit(func(*skua.Worker) { fmt.Println("checkout") }, skua.WithPriority(skua.High)),
		)
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// checkout
	// nightly report
}

func ExampleWithTimeout() {
	s := mustNew(skua.Config{})
	defer mustClose(s)

	err := s.Run(context.Background(), func(w *skua.Worker) error {
		<-w.Context().Done() // Nothing is preempted: the task has to look.
		return w.Context().Err()
	}, skua.WithTimeout(time.Millisecond))
	fmt.Println(errors.Is(err, context.DeadlineExceeded))
	// Output: true
}

func ExampleOnWorker() {
	s := mustNew(skua.Config{Workers: 4})
	defer mustClose(s)

	if err := s.Submit(func(w *skua.Worker) { fmt.Println("on slot", w.ID()) }, skua.OnWorker(2)); err != nil {
		log.Fatal(err)
	}
	// Output: on slot 2
}

func ExampleNoWait() {
	s := mustNew(skua.Config{Workers: 1, QueueLimit: 1})
	defer mustClose(s)

	// One task takes the slot and the next one fills the queue.
	release := make(chan struct{})
	defer close(release)
	for range 2 {
		if err := s.SubmitWait(context.Background(), func(*skua.Worker) { <-release }); err != nil {
			log.Fatal(err)
		}
	}

	err := s.Run(context.Background(), func(*skua.Worker) error { return nil }, skua.NoWait())
	fmt.Println("shed:", errors.Is(err, skua.ErrQueueFull))
	// Output: shed: true
}

// fibonacci is a top-level function, so its Joins allocate nothing.
func fibonacci(w *skua.Worker, n int) int {
	if n < 2 {
		return n
	}
	a, b := skua.Join(w, fibonacci, n-1, n-2)
	return a + b
}

func ExampleJoin() {
	s := mustNew(skua.Config{})
	defer mustClose(s)

	err := s.Run(context.Background(), func(w *skua.Worker) error {
		a, b := skua.Join(w, fibonacci, 20, 25)
		fmt.Println(a, b)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 6765 75025
}

func ExampleWorker_Both() {
	s := mustNew(skua.Config{})
	defer mustClose(s)

	names, sizes := []string{"tern", "auk", "skua"}, []int{35, 20, 55}
	err := s.Run(context.Background(), func(w *skua.Worker) error {
		w.Both(
			func(*skua.Worker) { slices.Sort(names) },
			func(*skua.Worker) { slices.Sort(sizes) },
		)
		return nil
	})
	fmt.Println(names, sizes, err)
	// Output: [auk skua tern] [20 35 55] <nil>
}

// Spawn suits work that finds more work and has no result to pass back.
func ExampleWorker_Spawn() {
	s := mustNew(skua.Config{})
	defer mustClose(s)

	folders := map[string][]string{"/": {"/src", "/docs"}, "/src": {"/src/cmd", "/src/lib"}}
	var visited atomic.Int32
	var visit func(w *skua.Worker, folder string)
	visit = func(w *skua.Worker, folder string) {
		visited.Add(1)
		for _, child := range folders[folder] {
			w.Spawn(func(w *skua.Worker) { visit(w, child) })
		}
	}

	err := s.Run(context.Background(), func(w *skua.Worker) error {
		visit(w, "/")
		return nil
	})
	fmt.Println(visited.Load(), err)
	// Output: 5 <nil>
}

// Fail carries an error out of a spawned task or a half, which return none.
func ExampleWorker_Fail() {
	s := mustNew(skua.Config{})
	defer mustClose(s)

	err := s.Run(context.Background(), func(w *skua.Worker) error {
		for _, input := range []string{"1", "two", "3"} {
			w.Spawn(func(w *skua.Worker) {
				if _, err := strconv.Atoi(input); err != nil {
					w.Fail(err)
				}
			})
		}
		return nil
	})
	fmt.Println(err)
	// Output: strconv.Atoi: parsing "two": invalid syntax
}

// Without Block this would deadlock: the receiver would keep the only slot.
func ExampleWorker_Block() {
	s := mustNew(skua.Config{Workers: 1})
	defer mustClose(s)

	err := s.Run(context.Background(), func(w *skua.Worker) error {
		replies := make(chan string, 1)
		w.Spawn(func(*skua.Worker) { replies <- "pong" })
		w.Block(func() { fmt.Println(<-replies) })
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: pong
}

func ExampleWorker_Yield() {
	s := mustNew(skua.Config{Workers: 1})
	defer mustClose(s)

	err := s.Run(context.Background(), func(w *skua.Worker) error {
		// In a service, this would come from a request handler.
		err := w.Scheduler().Submit(func(*skua.Worker) { fmt.Println("urgent request") }, skua.WithPriority(skua.High))
		for page := range 2 {
			fmt.Println("indexed page", page)
			w.Yield()
		}
		return err
	}, skua.WithPriority(skua.Low))
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// indexed page 0
	// urgent request
	// indexed page 1
}

func ExampleWorker_Context() {
	s := mustNew(skua.Config{})
	defer mustClose(s)

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	err := s.Run(ctx, func(w *skua.Worker) error {
		for step := 0; w.Context().Err() == nil; step++ {
			fmt.Println("step", step)
			if step == 1 {
				cancel()
			}
		}
		return w.Context().Err()
	})
	fmt.Println(errors.Is(err, context.Canceled))
	// Output:
	// step 0
	// step 1
	// true
}

func ExampleLocal() {
	s := mustNew(skua.Config{})
	defer mustClose(s)

	lines := []string{"to be or", "not to be", "to do"}
	counts := skua.NewLocal(func() map[string]int { return map[string]int{} })
	err := par.For(context.Background(), s, 0, len(lines), func(w *skua.Worker, i int) error {
		mine := *counts.Get(w) // No other task has this map, so it needs no lock.
		for word := range strings.FieldsSeq(lines[i]) {
			mine[word]++
		}
		return nil
	})

	total := map[string]int{}
	for part := range counts.All() {
		for word, n := range *part {
			total[word] += n
		}
	}
	fmt.Println(total, err)
	// Output: map[be:2 do:1 not:1 or:1 to:3] <nil>
}

// The first error cancels the rest of the group, and is what Wait returns.
func ExampleGroup() {
	s := mustNew(skua.Config{})
	defer mustClose(s)

	g := s.Group(context.Background())
	g.Go(func(w *skua.Worker) error {
		ctx := w.Context()
		w.Block(func() { <-ctx.Done() }) // Stands for a slow request.
		return ctx.Err()
	})
	g.Go(func(*skua.Worker) error { return errors.New("no such user") })
	fmt.Println(g.Wait())
	// Output: no such user
}

// A task may wait for other tasks, even on one worker.
func ExampleGroup_nested() {
	s := mustNew(skua.Config{Workers: 1})
	defer mustClose(s)

	var photos atomic.Int32
	albums := s.Group(context.Background())
	for range 3 {
		albums.Go(func(w *skua.Worker) error {
			album := s.Group(w.Context())
			for range 4 {
				album.Go(func(*skua.Worker) error {
					photos.Add(1)
					return nil
				})
			}
			return album.Wait()
		})
	}
	err := albums.Wait()
	fmt.Println(photos.Load(), err)
	// Output: 12 <nil>
}

// To collect every error, keep each one and return nil, so that none cancels the rest.
func ExampleGroup_everyError() {
	s := mustNew(skua.Config{})
	defer mustClose(s)

	inputs := []string{"1", "two", "3", "four"}
	errs := make([]error, len(inputs))
	g := s.Group(context.Background())
	for i, input := range inputs {
		g.Go(func(*skua.Worker) error {
			_, errs[i] = strconv.Atoi(input)
			return nil
		})
	}
	cutShort := g.Wait() // Still reports a panic or a cancellation.
	fmt.Println(errors.Join(append(errs, cutShort)...))
	// Output:
	// strconv.Atoi: parsing "two": invalid syntax
	// strconv.Atoi: parsing "four": invalid syntax
}

func ExampleGroup_SetLimit() {
	s := mustNew(skua.Config{Workers: 8})
	defer mustClose(s)

	g := s.Group(context.Background())
	g.SetLimit(1) // The database allows one migration at a time.
	for version := range 3 {
		g.Go(func(*skua.Worker) error {
			fmt.Println("migration", version)
			return nil
		})
	}
	fmt.Println(g.Wait())
	// Output:
	// migration 0
	// migration 1
	// migration 2
	// <nil>
}

func ExampleGroup_TryGo() {
	s := mustNew(skua.Config{})
	defer mustClose(s)

	finish := make(chan struct{})
	refresh := func(w *skua.Worker) error {
		w.Block(func() { <-finish })
		return nil
	}
	g := s.Group(context.Background())
	g.SetLimit(1)
	for range 2 {
		fmt.Println("busy:", errors.Is(g.TryGo(refresh), skua.ErrQueueFull))
	}
	close(finish)
	fmt.Println(g.Wait())
	// Output:
	// busy: false
	// busy: true
	// <nil>
}

func ExampleAsync() {
	s := mustNew(skua.Config{})
	defer mustClose(s)

	ctx := context.Background()
	port := skua.Async(ctx, s, func(*skua.Worker) (int, error) { return strconv.Atoi("8080") })
	fmt.Println(port.Get(ctx))
	// Output: 8080 <nil>
}

func ExampleThen() {
	s := mustNew(skua.Config{})
	defer mustClose(s)

	ctx := context.Background()
	text := skua.Async(ctx, s, func(*skua.Worker) (string, error) { return "90m", nil })
	timeout := skua.Then(text, func(_ *skua.Worker, text string) (time.Duration, error) {
		return time.ParseDuration(text)
	})
	fmt.Println(timeout.Get(ctx))
	// Output: 1h30m0s <nil>
}

func ExampleFuture_Done() {
	s := mustNew(skua.Config{})
	defer mustClose(s)

	ctx := context.Background()
	answer := skua.Async(ctx, s, func(*skua.Worker) (int, error) { return 6 * 7, nil })
	select { // A task would do this inside Block.
	case <-answer.Done():
		fmt.Println(answer.Get(ctx))
	case <-time.After(time.Minute):
		fmt.Println("still working")
	}
	// Output: 42 <nil>
}

func ExampleFuture_Cancel() {
	s := mustNew(skua.Config{})
	defer mustClose(s)

	ctx := context.Background()
	search := skua.Async(ctx, s, func(w *skua.Worker) (string, error) {
		<-w.Context().Done() // Stands for a long search that checks its context.
		return "", w.Context().Err()
	})
	search.Cancel()
	_, err := search.Get(ctx)
	fmt.Println(errors.Is(err, context.Canceled))
	// Output: true
}

// In a build graph, each target starts once its inputs are built, and a failure
// skips only the targets that need it.
func ExampleDependsOn() {
	s := mustNew(skua.Config{})
	defer mustClose(s)

	ctx := context.Background()
	build := func(name string, inputs ...*skua.Future[string]) *skua.Future[string] {
		return skua.Async(ctx, s, func(w *skua.Worker) (string, error) {
			if name == "broken.o" {
				return "", errors.New("broken.c: syntax error")
			}
			var parts []string
			for _, input := range inputs {
				part, err := input.Get(w.Context()) // Does not wait: the input is built.
				if err != nil {
					return "", err
				}
				parts = append(parts, part)
			}
			return name + "(" + strings.Join(parts, " ") + ")", nil
		}, skua.DependsOn(inputs...))
	}
	lib := build("lib.a", build("list.o"), build("map.o"))
	app := build("app", build("main.o"), lib)
	tool := build("tool", build("broken.o"), lib)

	fmt.Println(app.Get(ctx))
	_, err := tool.Get(ctx)
	fmt.Println(err)
	// Output:
	// app(main.o() lib.a(list.o() map.o())) <nil>
	// broken.c: syntax error
}

func ExampleCall() {
	s := mustNew(skua.Config{})
	defer mustClose(s)

	fmt.Println(skua.Call(context.Background(), s, func(w *skua.Worker) (int, error) { return fibonacci(w, 20), nil }))
	// Output: 6765 <nil>
}

func ExampleBlocking() {
	s := mustNew(skua.Config{})
	defer mustClose(s)

	download := strings.NewReader("three short words")
	fmt.Println(skua.Call(context.Background(), s, func(w *skua.Worker) (int, error) {
		text, err := skua.Blocking(w, func() ([]byte, error) { return io.ReadAll(download) })
		return len(bytes.Fields(text)), err
	}))
	// Output: 3 <nil>
}

// A library takes no scheduler. Called from a task, it shares the slots of that task's.
func ExampleCurrent() {
	parseAll := func(ctx context.Context, words []string) ([]int, error) {
		return par.Map(ctx, skua.Current(), words, func(_ *skua.Worker, word string) (int, error) { return strconv.Atoi(word) })
	}
	fmt.Println(parseAll(context.Background(), []string{"1", "20", "300"}))
	// Output: [1 20 300] <nil>
}

type menu struct {
	label string
	items []*menu
}

func capitalize(w *skua.Worker, m *menu) {
	m.label = strings.ToUpper(m.label)
	skua.Each(w, capitalize, m.items...)
}

func ExampleEach() {
	s := mustNew(skua.Config{})
	defer mustClose(s)

	file := &menu{"file", []*menu{{label: "open"}, {label: "save"}, {label: "quit"}}}
	err := s.Run(context.Background(), func(w *skua.Worker) error {
		capitalize(w, file)
		return nil
	})
	fmt.Println(file.label, file.items[2].label, err)
	// Output: FILE QUIT <nil>
}

// climbs counts the ways up a stair, one to three steps at a time. Both arrays stay on the stack.
func climbs(w *skua.Worker, steps int) int {
	if steps < 3 {
		return max(steps, 1)
	}
	rests := [...]int{steps - 1, steps - 2, steps - 3}
	var ways [len(rests)]int
	skua.JoinAll(w, climbs, rests[:], ways[:])
	return ways[0] + ways[1] + ways[2]
}

func ExampleJoinAll() {
	s := mustNew(skua.Config{})
	defer mustClose(s)

	fmt.Println(skua.Call(context.Background(), s, func(w *skua.Worker) (int, error) { return climbs(w, 10), nil }))
	// Output: 274 <nil>
}

// A recursion that sees Canceled may return anything: its call reports the cancellation.
func ExampleWorker_Canceled() {
	s := mustNew(skua.Config{})
	defer mustClose(s)

	var positions func(w *skua.Worker, moves int) int
	positions = func(w *skua.Worker, moves int) int {
		if moves == 0 || w.Canceled() {
			return 1
		}
		left, right := skua.Join(w, positions, moves-1, moves-1)
		return left + right
	}
	_, err := skua.Call(context.Background(), s, func(w *skua.Worker) (int, error) {
		return positions(w, 60), nil
	}, skua.WithTimeout(time.Millisecond))
	fmt.Println(errors.Is(err, context.DeadlineExceeded))
	// Output: true
}

// Each package is built once, after its imports, which are built in parallel.
func ExampleMemo() {
	s := mustNew(skua.Config{})
	defer mustClose(s)

	imports := map[string][]string{"app": {"db", "web"}, "db": {"log"}, "web": {"log"}, "hen": {"egg"}, "egg": {"hen"}}
	var built atomic.Int32
	var builds *skua.Memo[string, string]
	builds = skua.NewMemo(context.Background(), s, func(w *skua.Worker, name string) (string, error) {
		parts, err := par.Map(w.Context(), s, imports[name], func(w *skua.Worker, name string) (string, error) {
			return builds.Get(w.Context(), name)
		})
		built.Add(1)
		return name + "(" + strings.Join(parts, " ") + ")", err
	})

	fmt.Println(builds.Get(context.Background(), "app"))
	fmt.Println(built.Load(), "packages built")
	_, err := builds.Get(context.Background(), "hen")
	fmt.Println(errors.Is(err, skua.ErrCycle))
	// Output:
	// app(db(log()) web(log())) <nil>
	// 4 packages built
	// true
}
