// A tiled product of a matrix of inputs and one whose columns are constant.
// launch: --grid 1 --block 64 --arg buf:256 --arg u32:7
// build: nvcc12-lines
// mistake: Loads the next tiles while others still use the last
// finding: race
// missing: a barrier
#include "common.cuh"

constexpr unsigned TILE = 8, DEPTH = 3 * TILE;

KERNEL(unsigned) {
  __shared__ unsigned left[TILE][TILE], right[TILE][TILE];
  unsigned x = threadIdx.x % TILE, y = threadIdx.x / TILE, sum = 0;
  for (unsigned start = 0; start < DEPTH; start += TILE) {
    left[y][x] = input(y * DEPTH + start + x, salt);  // party A
    right[y][x] = x + 1;                              // party A
    __syncthreads();
    for (unsigned k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];  // party B
#ifndef BROKEN
    __syncthreads();
#endif
  }
  state[threadIdx.x] = sum;
  assert(sum == (x + 1) * sum_below(DEPTH, input(y * DEPTH, salt)));
}
