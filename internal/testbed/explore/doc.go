// Package explore runs concurrent code under schedules of its own choosing.
//
// It exists only under the build tag "explore", which turns each operation of
// package syncx into a step. One thread runs at a time, and before each step a
// strategy picks which. Go's atomics are sequentially consistent, so in a
// program without data races the order of steps decides all that happens.
//
// Check tries every schedule up to a bound on preemptions, and then seeded
// random ones. A run fails on an assertion, a panic, a deadlock, a thread that
// is left behind, or a livelock, and prints the schedule that replays it.
package explore
