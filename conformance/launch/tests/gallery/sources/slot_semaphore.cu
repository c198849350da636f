// A counting semaphore from atomics lets two blocks at a time into a section.
// launch: --grid 5 --block 1 --arg buf:8 --arg u32:7
// build: nvcc12-lines
// mistake: Sees a free permit, then takes one without looking again
// finding: fault
#include "common.cuh"

constexpr unsigned PERMITS = 2;

struct Section {
  unsigned taken, inside;
};

__device__ void acquire(unsigned* taken) {
  for (;; keep_waiting()) {
    unsigned seen = *(volatile unsigned*)taken;
    if (seen >= PERMITS) continue;
#ifdef BROKEN
    atomicAdd(taken, 1);
    break;
#else
    if (atomicCAS(taken, seen, seen + 1) == seen) break;
#endif
  }
  __threadfence();
}

KERNEL(Section) {
  acquire(&state->taken);
  assert(atomicAdd(&state->inside, 1) < PERMITS);  // party A
  atomicSub(&state->inside, 1);
  __threadfence();
  atomicSub(&state->taken, 1);
}
