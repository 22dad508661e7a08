package skua

// Resize sets the number of slots, from 1 to 65,536, and returns at once. New slots take up waiting
// work. Surplus slots retire when their task ends or waits, and tasks pinned to one move to its ID
// modulo workers. It returns [ErrClosed] where Submit would.
func (s *Scheduler) Resize(workers int) error {
	if err := s.checkOwned(); err != nil {
		return err
	}
	if err := checkRange("Resize: workers", workers, 1, maxWorkers); err != nil {
		return err
	}
	if err := s.refusal(current().within(s) != nil); err != nil {
		return err
	}
	s.resize(workers)
	return nil
}

func (s *Scheduler) resize(workers int) {
	s.mu.Lock()
	if s.setWorkers(workers); !s.stopped {
		s.endSleepers(max(s.sleepers-workers, 0))
	}
	s.mu.Unlock()
	s.lastLookForAll()
}

// setWorkers needs mu. A slot that is taken sees for itself that it is surplus, or that it no longer is.
func (s *Scheduler) setWorkers(workers int) {
	slots := s.allSlots()
	for id := len(slots); id < workers; id++ {
		slots = append(slots, newSlot(s, id))
	}
	s.slots.Store(&slots)

	q := &s.injector
	q.in.mu.Lock()
	defer q.in.mu.Unlock()
	q.out.mu.Lock()
	defer q.out.mu.Unlock()
	before := int(s.workers.Swap(int32(workers)))
	for id := workers - 1; id >= before; id-- { // so that low IDs are taken first
		if slots[id].idleIndex == slotRetired {
			s.addIdle(slots[id])
		}
	}
	for id := workers; id < before; id++ {
		sl := slots[id]
		if sl.idleIndex >= 0 {
			s.removeIdle(sl, slotRetired)
		}
		for r := range ranks {
			if from := sl.pinned.Load(); from.has(r) {
				q.move(&from[r], &slots[id%workers].pinnedLanes()[r])
			}
		}
	}
}
