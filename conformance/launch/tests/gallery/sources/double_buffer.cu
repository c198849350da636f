// One warp fills two buffers in turn and another drains them, with named barriers.
// launch: --grid 1 --block 64 --arg buf:128 --arg u32:7
// build: nvcc12-lines
// mistake: The consumer hands a buffer back before reading it
// finding: race
// missing: a barrier
#include "common.cuh"

constexpr unsigned ROUNDS = 6, FULL = 1, EMPTY = 3;

__device__ void arrive(unsigned name) { asm volatile("bar.arrive %0, 64;" ::"r"(name) : "memory"); }
__device__ void wait(unsigned name) { asm volatile("bar.sync %0, 64;" ::"r"(name) : "memory"); }

KERNEL(unsigned) {
  __shared__ unsigned buffers[2][32];
  unsigned lane = threadIdx.x % 32;
  for (unsigned round = 0; round < ROUNDS; round++) {
    unsigned side = round % 2;
    if (threadIdx.x < 32) {
      if (round >= 2) wait(EMPTY + side);
      buffers[side][lane] = input(round, salt);  // party A
      arrive(FULL + side);
    } else {
      wait(FULL + side);
#ifdef BROKEN
      if (round + 2 < ROUNDS) arrive(EMPTY + side);
      state[lane] += buffers[side][lane];  // party B
#else
      state[lane] += buffers[side][lane];
      if (round + 2 < ROUNDS) arrive(EMPTY + side);
#endif
    }
  }
  if (threadIdx.x >= 32) assert(state[lane] == sum_below(ROUNDS, salt));
}
