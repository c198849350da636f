// A persistent kernel serves jobs until the host says that there are no more.
// launch: --grid 1 --block 1 --host-kernel host --arg pinned:28 --arg u32:7
// build: nvcc12-lines
// mistake: Reads the stop flag after the queue, and drops the last jobs
// finding: fault
#include <cuda/atomic>

#include "common.cuh"

constexpr unsigned JOBS = 4;

struct Work {
  cuda::atomic<unsigned> is_serving, posted, is_stopped;
  unsigned jobs[JOBS];
};

KERNEL(Work) {
  unsigned served = 0, sum = 0;
  state->is_serving.store(1, cuda::memory_order_relaxed);
  for (bool is_stopped = false; !is_stopped; keep_waiting()) {
#ifdef BROKEN
    unsigned posted = state->posted.load(cuda::memory_order_acquire);
    is_stopped = state->is_stopped.load(cuda::memory_order_acquire);
#else
    is_stopped = state->is_stopped.load(cuda::memory_order_acquire);
    unsigned posted = state->posted.load(cuda::memory_order_acquire);
#endif
    while (served < posted) sum += state->jobs[served++];
  }
  assert(sum == sum_below(JOBS, salt));  // party A
}

HOST_SIDE(Work) {
  while (!state->is_serving.load(cuda::memory_order_relaxed)) keep_waiting();
  for (unsigned at = 0; at < JOBS; at++) {
    state->jobs[at] = input(at, salt);
    state->posted.store(at + 1, cuda::memory_order_release);
  }
  state->is_stopped.store(1, cuda::memory_order_release);
}
