// Workers count a `cuda::latch` down, and one thread gathers the results of those that had work.
// launch: --grid 1 --block 40 --arg buf:160 --arg u32:7
// build: nvcc12-lines
// mistake: A worker with nothing to do does not count down
// finding: hang
#include <cuda/latch>
#include <new>

#include "common.cuh"

using Latch = cuda::latch<cuda::thread_scope_block>;

constexpr unsigned ITEMS = 37;

KERNEL(unsigned) {
  __shared__ alignas(Latch) char room[sizeof(Latch)];
  auto* done = reinterpret_cast<Latch*>(room);
  if (threadIdx.x == 0) new (room) Latch(blockDim.x);
  __syncthreads();
#ifdef BROKEN
  if (threadIdx.x >= ITEMS) return;
#endif
  if (threadIdx.x < ITEMS) state[threadIdx.x] = input(threadIdx.x, salt);
  done->count_down();
  if (threadIdx.x != 0) return;
  while (!done->try_wait()) keep_waiting();  // party A
  unsigned sum = 0;
  for (unsigned at = 0; at < ITEMS; at++) sum += state[at];
  assert(sum == sum_below(ITEMS, salt));
}
