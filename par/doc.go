// Package par runs loops, sorts and pipelines on a [skua.Scheduler].
//
//   - Loops: [For], [Range], [Map], [Filter], [Reduce], [Fold], [Find] and [Scan].
//   - Sorts: [Sort], [SortFunc] and [SortStableFunc].
//   - Stages of a pipeline: [Stream], [StreamByKey], [Batch] and [Flatten].
//   - Its sources: [FromSeq], [FromChan], [LineChunks], [CSVChunks] and [ReadCSV].
//
// Each loop, sort or Stream counts as one task, may be called from inside a task or another such
// call, and ends only after every item that started has. Results keep input order, unless a
// Stream is [Unordered].
//
// The first error in time cancels a loop and is returned as an [*ItemError]; [Find] returns the
// first in order. A Stream yields an item's error in its place, and goes on. A panic becomes a
// [*skua.PanicError]. A call that its context or Abort cuts short never returns nil.
package par
