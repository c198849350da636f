// The maximum of floats, from a compare-and-swap on their bits.
// launch: --grid 4 --block 4 --arg buf:8 --arg u32:7
// build: nvcc12-lines
// mistake: Compares, then exchanges, so a smaller value can win
// finding: fault
#include "common.cuh"

struct Maximum {
  unsigned bits, finished;
};

__device__ void atomic_max(unsigned* bits, float value) {
  unsigned seen = *(volatile unsigned*)bits;
#ifdef BROKEN
  if (__uint_as_float(seen) < value) atomicExch(bits, __float_as_uint(value));
#else
  while (__uint_as_float(seen) < value) {
    unsigned before = atomicCAS(bits, seen, __float_as_uint(value));
    if (before == seen) break;
    seen = before;
  }
#endif
}

KERNEL(Maximum) {
  unsigned threads = gridDim.x * blockDim.x;
  atomic_max(&state->bits, 0.5f * (input(rank(), salt) % threads + 1));
  if (finishes_last(&state->finished, threads)) {
    assert(__uint_as_float(state->bits) == 0.5f * threads);  // party A
  }
}
