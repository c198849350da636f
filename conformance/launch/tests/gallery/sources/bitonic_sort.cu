// A bitonic sort, which needs only a warp's barrier while partners are in one warp.
// launch: --grid 1 --block 64 --arg buf:256 --arg u32:7
// build: nvcc13-lines
// mistake: Takes a stride of 32 to stay within a warp
// finding: race
// missing: a barrier
#include "common.cuh"

constexpr unsigned KEYS = 64;

__device__ void synchronise(unsigned stride) {
#ifdef BROKEN
  stride <= 32 ? __syncwarp() : __syncthreads();
#else
  stride < 32 ? __syncwarp() : __syncthreads();
#endif
}

KERNEL(unsigned) {
  __shared__ unsigned keys[KEYS];
  unsigned me = threadIdx.x, key = salt + input(me, salt) * 37 % KEYS;
  for (unsigned size = 2; size <= KEYS; size *= 2) {
    for (unsigned stride = size / 2; stride > 0; stride /= 2) {
      keys[me] = key;  // party A
      synchronise(stride);
      unsigned other = keys[me ^ stride];  // party B
      synchronise(stride);
      key = ((me & size) == 0) == ((me & stride) == 0) ? min(key, other) : max(key, other);
    }
  }
  state[me] = key;
  assert(key == input(me, salt));
}
