// Transposes a matrix through a padded tile in shared memory.
// launch: --grid 2 --block 64 --arg buf:2048 --arg u32:7
// build: nvcc13-lines
// mistake: `__syncwarp` where the tile spans two warps
// finding: race
// missing: a barrier
#include "common.cuh"

constexpr unsigned TILE = 16, WIDTH = 2 * TILE;

KERNEL(unsigned) {
  __shared__ unsigned tile[TILE][TILE + 1];
  unsigned x = threadIdx.x % TILE, rows = blockDim.x / TILE, left = blockIdx.x * TILE;
  for (unsigned y = threadIdx.x / TILE; y < TILE; y += rows) {
    tile[y][x] = input(y * WIDTH + left + x, salt);  // party A
  }
#ifdef BROKEN
  __syncwarp();
#else
  __syncthreads();
#endif
  for (unsigned y = threadIdx.x / TILE; y < TILE; y += rows) {
    state[(left + y) * TILE + x] = tile[x][y];  // party B
    assert(state[(left + y) * TILE + x] == input(x * WIDTH + left + y, salt));
  }
}
