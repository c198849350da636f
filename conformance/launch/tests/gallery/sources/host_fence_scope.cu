// A block writes results to pinned memory, and raises a flag that the host polls.
// launch: --grid 1 --block 32 --host-kernel host --arg pinned:132 --arg u32:7
// build: nvcc12-lines
// mistake: `__threadfence`, where the reader is the host
// finding: race
// missing: system scope
#include <cuda/atomic>

#include "common.cuh"

struct Mailbox {
  unsigned is_ready, results[32];
};

KERNEL(Mailbox) {
  state->results[threadIdx.x] = input(threadIdx.x, salt);  // party A
  __syncthreads();
  if (threadIdx.x != 0) return;
#ifdef BROKEN
  __threadfence();
#else
  __threadfence_system();
#endif
  *(volatile unsigned*)&state->is_ready = 1;
}

HOST_SIDE(Mailbox) {
  cuda::atomic_ref<unsigned> is_ready(state->is_ready);
  while (!is_ready.load(cuda::memory_order_acquire)) keep_waiting();
  for (unsigned at = 0; at < 32; at++) assert(state->results[at] == input(at, salt));  // party B
}
