// The host and the GPU both work on a job, and count what they have done.
// launch: --grid 2 --block 1 --host-kernel host --arg pinned:16 --arg u32:7
// build: nvcc13-lines
// mistake: Host and device both add to one word, across PCIe
// finding: race
// missing: a word for each side
#include <cuda/atomic>

#include "common.cuh"

constexpr unsigned BLOCKS = 2, EACH = 16;
#ifdef BROKEN
constexpr unsigned DEVICE = 0, HOST = 0;
#else
constexpr unsigned DEVICE = 0, HOST = 1;
#endif

struct Progress {
  cuda::atomic<unsigned> done[2], started, ended;
};

KERNEL(Progress) {
  state->started.store(1, cuda::memory_order_relaxed);
  for (unsigned at = 0; at < EACH; at++) {
    state->done[DEVICE].fetch_add(1, cuda::memory_order_relaxed);  // party A
  }
  state->ended.fetch_add(1, cuda::memory_order_release);
}

HOST_SIDE(Progress) {
  while (!state->started.load(cuda::memory_order_relaxed)) keep_waiting();
  for (unsigned at = 0; at < EACH; at++) {
    state->done[HOST].fetch_add(1, cuda::memory_order_relaxed);  // party B
  }
  while (state->ended.load(cuda::memory_order_acquire) < BLOCKS) keep_waiting();
  assert(state->done[0].load() + state->done[1].load() == (BLOCKS + 1) * EACH);
}
