// Block 0 fills slots, and signals each on a `cuda::counting_semaphore` that starts at zero.
// launch: --grid 2 --block 1 --arg buf:32 --arg u32:7
// build: nvcc13-lines
// mistake: A block-scoped semaphore between two blocks
// finding: race
// missing: device scope
#include <cuda/semaphore>

#include "common.cuh"

constexpr unsigned ITEMS = 4;

struct Channel {
#ifdef BROKEN
  cuda::counting_semaphore<cuda::thread_scope_block> filled;
#else
  cuda::counting_semaphore<cuda::thread_scope_device> filled;
#endif
  unsigned slots[ITEMS];
};

KERNEL(Channel) {
  for (unsigned at = 0; at < ITEMS; at++) {
    if (blockIdx.x == 0) {
      state->slots[at] = input(at, salt);
      state->filled.release();  // party A
    } else {
      while (!state->filled.try_acquire()) keep_waiting();  // party B
      assert(state->slots[at] == input(at, salt));
    }
  }
}
