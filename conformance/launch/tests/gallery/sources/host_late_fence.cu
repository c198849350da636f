// A block writes results to pinned memory, and every thread fences around the flag.
// launch: --grid 1 --block 128 --host-kernel host --arg pinned:516 --arg u32:7
// build: nvcc13-lines
// mistake: The whole block fences, but after the flag is raised
// finding: race
// missing: a release
#include <cuda/atomic>

#include "common.cuh"

constexpr unsigned THREADS = 128;

struct Mailbox {
  volatile unsigned is_ready;
  unsigned results[THREADS];
};

KERNEL(Mailbox) {
  state->results[threadIdx.x] = input(threadIdx.x, salt);  // party A
  __syncthreads();
#ifdef BROKEN
  if (threadIdx.x == 0) state->is_ready = 1;
  __threadfence_system();
#else
  __threadfence_system();
  if (threadIdx.x == 0) state->is_ready = 1;
#endif
}

HOST_SIDE(Mailbox) {
  while (!state->is_ready) keep_waiting();
  cuda::atomic_thread_fence(cuda::memory_order_seq_cst);
  for (unsigned at = 0; at < THREADS; at++) assert(state->results[at] == input(at, salt));  // party B
}
