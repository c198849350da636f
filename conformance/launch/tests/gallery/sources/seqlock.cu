// One block updates a pair of words, and the others take snapshots without a lock.
// launch: --grid 3 --block 1 --arg buf:12 --arg u32:7
// build: nvcc13-lines
// mistake: No fence before the reader's second look at the version
// finding: fault
#include <cuda/atomic>

#include "common.cuh"

constexpr unsigned ROUNDS = 4;
constexpr auto RELAXED = cuda::memory_order_relaxed;

struct Pair {
  cuda::atomic<unsigned, cuda::thread_scope_device> version, value, negated;
};

__device__ void update(Pair* pair, unsigned value) {
  unsigned version = pair->version.load(RELAXED);
  pair->version.store(version + 1, RELAXED);
  cuda::atomic_thread_fence(cuda::memory_order_release, cuda::thread_scope_device);
  pair->value.store(value, RELAXED);
  pair->negated.store(-value, RELAXED);
  pair->version.store(version + 2, cuda::memory_order_release);
}

__device__ uint2 snapshot(Pair* pair) {
  for (;; keep_waiting()) {
    unsigned version = pair->version.load(cuda::memory_order_acquire);
    uint2 words{pair->value.load(RELAXED), pair->negated.load(RELAXED)};
#ifndef BROKEN
    cuda::atomic_thread_fence(cuda::memory_order_acquire, cuda::thread_scope_device);
#endif
    if (version % 2 == 0 && pair->version.load(RELAXED) == version) return words;
  }
}

KERNEL(Pair) {
  for (unsigned round = 0; round < ROUNDS; round++) {
    if (blockIdx.x == 0) {
      update(state, input(round, salt));
    } else {
      uint2 words = snapshot(state);
      assert(words.x + words.y == 0);  // party A
    }
  }
}
