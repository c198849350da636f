// Blocks share an object, and the last to let go of it poisons it for reuse.
// launch: --grid 4 --block 1 --arg buf:8 --arg u32:7
// build: nvcc13-lines
// mistake: Drops a reference with a relaxed atomic
// finding: race
// missing: a release
#include <cuda/atomic>

#include "common.cuh"

struct Object {
  cuda::atomic<unsigned, cuda::thread_scope_device> dropped;
  unsigned poison;
};

KERNEL(Object) {
  unsigned poison = state->poison;  // party A
#ifdef BROKEN
  unsigned dropped = state->dropped.fetch_add(1, cuda::memory_order_relaxed);
#else
  unsigned dropped = state->dropped.fetch_add(1, cuda::memory_order_release);
#endif
  if (dropped == gridDim.x - 1) {
    cuda::atomic_thread_fence(cuda::memory_order_acquire, cuda::thread_scope_device);
    state->poison = salt;  // party B
  }
  assert(poison == 0);
}
