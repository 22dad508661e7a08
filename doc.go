// Package skua is a work-stealing scheduler: a bounded worker pool whose tasks may fork, join
// and wait for each other without deadlock and without losing a task.
//
// Make a [Scheduler] with [New] and end it with [Scheduler.Close]. A library shares its
// caller's through [Current]. Give it work with
//
//   - [Scheduler.Run] or [Call], and then [Join], [Each] or [JoinAll], for recursion;
//   - [Scheduler.Group], for tasks that succeed or fail together;
//   - [Async] and [Then], for results and dependencies;
//   - [NewMemo], for a graph whose nodes are each computed once;
//   - [Scheduler.Submit], to fire and forget;
//   - package [github.com/skua/skua/par], for loops, sorts and pipelines.
//
// A task needs one of Workers slots to run. One that waits in this package runs its own
// unstarted work, or gives up its slot meanwhile. One that waits for I/O, a lock or a channel
// keeps its slot, unless it does that inside [Worker.Block].
//
// A task sees all that happened before its submission, and a waiter all that the task did.
//
// The repository's docs/guide.md teaches by example, and docs/promises.md is the whole contract.
package skua
