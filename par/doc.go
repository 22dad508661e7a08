// Package par runs loops, sorts and ordered streams on a [skua.Scheduler].
//
// Each call counts as one task, may be made from inside a task or another call to any depth,
// and returns only after every part of it that started has ended. Results keep input order.
//
// The first error in time cancels a loop and is returned as an [*ItemError]. A panic is returned
// as a [*skua.PanicError]. A call that its context or Abort cuts short never returns nil.
package par
