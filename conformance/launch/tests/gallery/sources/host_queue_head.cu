// The host feeds commands to a persistent kernel through a ring.
// launch: --grid 1 --block 1 --host-kernel host --arg pinned:24 --arg u32:7
// build: nvcc12-lines
// mistake: The host publishes the head before the entry
// finding: race
// missing: a signal after the write
#include <cuda/atomic>

#include "common.cuh"

constexpr unsigned SLOTS = 4, COMMANDS = 8;

struct Ring {
  cuda::atomic<unsigned> head, tail;
  unsigned entries[SLOTS];
};

KERNEL(Ring) {
  unsigned sum = 0;
  for (unsigned at = 0; at < COMMANDS; at++) {
    while (state->head.load(cuda::memory_order_acquire) == at) keep_waiting();
    sum += state->entries[at % SLOTS];  // party A
    state->tail.store(at + 1, cuda::memory_order_release);
  }
  assert(sum == sum_below(COMMANDS, salt));
}

HOST_SIDE(Ring) {
  for (unsigned at = 0; at < COMMANDS; at++) {
    while (at - state->tail.load(cuda::memory_order_acquire) == SLOTS) keep_waiting();
#ifdef BROKEN
    state->head.store(at + 1, cuda::memory_order_release);
    state->entries[at % SLOTS] = input(at, salt);  // party B
#else
    state->entries[at % SLOTS] = input(at, salt);
    state->head.store(at + 1, cuda::memory_order_release);
#endif
  }
}
