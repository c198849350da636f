// A ring of two slots from one block to another.
// launch: --grid 2 --block 1 --arg buf:16 --arg u32:7
// build: nvcc13-lines
// mistake: The consumer frees a slot with a relaxed store
// finding: race
// missing: a release
#include <cuda/atomic>

#include "common.cuh"

constexpr unsigned SLOTS = 2, ITEMS = 8;

struct Queue {
  cuda::atomic<unsigned, cuda::thread_scope_device> pushed, popped;
  unsigned slots[SLOTS];
};

KERNEL(Queue) {
  for (unsigned at = 0; at < ITEMS; at++) {
    if (blockIdx.x == 0) {
      while (at - state->popped.load(cuda::memory_order_acquire) == SLOTS) keep_waiting();
      state->slots[at % SLOTS] = input(at, salt);  // party A
      state->pushed.store(at + 1, cuda::memory_order_release);
    } else {
      while (state->pushed.load(cuda::memory_order_acquire) == at) keep_waiting();
      unsigned item = state->slots[at % SLOTS];  // party B
#ifdef BROKEN
      state->popped.store(at + 1, cuda::memory_order_relaxed);
#else
      state->popped.store(at + 1, cuda::memory_order_release);
#endif
      assert(item == input(at, salt));
    }
  }
}
