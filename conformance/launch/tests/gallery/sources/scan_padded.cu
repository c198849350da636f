// Blelloch's exclusive scan, with its indices padded against bank conflicts.
// launch: --grid 1 --block 32 --arg buf:256 --arg u32:7
// build: nvcc13-lines
// mistake: The shared array has no room for its padding
// finding: fault
#include "common.cuh"

constexpr unsigned ITEMS = 64;

constexpr __host__ __device__ unsigned padded(unsigned index) { return index + index / 32; }

KERNEL(unsigned) {
#ifdef BROKEN
  __shared__ unsigned tree[ITEMS];
#else
  __shared__ unsigned tree[padded(ITEMS)];
#endif
  unsigned me = threadIdx.x;
  for (unsigned at = me; at < ITEMS; at += blockDim.x) {
    tree[padded(at)] = input(at, salt);  // party A
  }
  for (unsigned span = 1; span < ITEMS; span *= 2) {
    __syncthreads();
    unsigned right = 2 * span * (me + 1) - 1;
    if (right < ITEMS) tree[padded(right)] += tree[padded(right - span)];
  }
  if (me == 0) tree[padded(ITEMS - 1)] = 0;
  for (unsigned span = ITEMS / 2; span > 0; span /= 2) {
    __syncthreads();
    unsigned right = 2 * span * (me + 1) - 1;
    if (right < ITEMS) {
      unsigned left = tree[padded(right - span)];
      tree[padded(right - span)] = tree[padded(right)];
      tree[padded(right)] += left;
    }
  }
  __syncthreads();
  for (unsigned at = me; at < ITEMS; at += blockDim.x) {
    state[at] = tree[padded(at)];
    assert(state[at] == sum_below(at, salt));
  }
}
