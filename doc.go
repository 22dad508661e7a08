// Package skua is a work-stealing scheduler: a worker pool whose tasks may fork, join and
// wait for each other, to any depth, without deadlock and without losing a task.
//
// Make a [Scheduler] with [New] and end it with [Scheduler.Close]. Give it work with
//
//   - [Scheduler.Submit], to fire and forget;
//   - [Scheduler.Run] and [Join], for recursive fork/join;
//   - [Scheduler.Group], for tasks that succeed or fail together;
//   - [Async] and [Then], for results and dependencies;
//   - package par, for loops, sorts and ordered streams.
//
// At most Workers tasks run at once, each in a slot. A task that waits in this package gives
// up its slot meanwhile. One that waits for I/O, a lock or a channel keeps it, unless it does
// that inside [Worker.Block].
//
// A task sees all that happened before its submission, and a waiter all that the task did.
package skua
