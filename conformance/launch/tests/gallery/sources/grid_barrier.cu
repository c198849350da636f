// A reusable barrier for the grid, between rounds that pass values from block to block.
// launch: --grid 3 --block 8 --arg buf:200 --arg u32:7
// build: nvcc12-lines
// mistake: Clears the count after letting the others go
// finding: hang
#include "common.cuh"

constexpr unsigned THREADS = 24, ROUNDS = 3;

struct Grid {
  unsigned arrived, generation, values[2][THREADS];
};

__device__ void synchronise(Grid* grid, unsigned generation) {
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    if (atomicAdd(&grid->arrived, 1) == gridDim.x - 1) {
#ifdef BROKEN
      __threadfence();
      atomicAdd(&grid->generation, 1);
      atomicExch(&grid->arrived, 0);
#else
      atomicExch(&grid->arrived, 0);
      __threadfence();
      atomicAdd(&grid->generation, 1);
#endif
    }
    while (*(volatile unsigned*)&grid->generation == generation) keep_waiting();  // party A
    __threadfence();
  }
  __syncthreads();
}

KERNEL(Grid) {
  unsigned value = input(rank(), salt);
  for (unsigned round = 0; round < ROUNDS; round++) {
    state->values[round % 2][rank()] = value;
    synchronise(state, round);
    value = state->values[round % 2][(rank() + blockDim.x) % THREADS];
  }
  assert(value == input(rank(), salt));
}
