// Converged kernels, from the ones that do most between two accesses to the ones that do least.
// main.rs computes what each leaves in `out`. Blocks have 256 threads.
#include <cooperative_groups.h>

using u32 = unsigned int;

__device__ u32 thread_id() { return blockIdx.x * blockDim.x + threadIdx.x; }

extern "C" __global__ void hash(const u32* in, u32* out) {
  u32 value = in[thread_id()];
  for (u32 round = 0; round < 100; round++) value = (value ^ value >> 15) * 0x2C1B3C6D + round;
  out[thread_id()] = value;
}

extern "C" __global__ void add(const u32* in, u32* out) { out[thread_id()] += 3 * in[thread_id()]; }

// Squares a matrix of 256 by 256.
extern "C" __global__ void multiply(const u32* in, u32* out) {
  u32 sum = 0;
  for (u32 k = 0; k < 256; k++) sum += in[blockIdx.x * 256 + k] * in[k * 256 + threadIdx.x];
  out[thread_id()] = sum;
}

extern "C" __global__ void multiply_tiled(const u32* in, u32* out) {
  __shared__ u32 left[16][16], right[16][16];
  const u32 x = threadIdx.x % 16, y = threadIdx.x / 16;
  const u32 column = blockIdx.x % 16 * 16 + x, row = blockIdx.x / 16 * 16 + y;
  u32 sum = 0;
  for (u32 tile = 0; tile < 256; tile += 16) {
    left[y][x] = in[row * 256 + tile + x];
    right[y][x] = in[(tile + y) * 256 + column];
    __syncthreads();
    for (u32 k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  out[row * 256 + column] = sum;
}

extern "C" __global__ void sum_by_barriers(const u32* in, u32* out) {
  __shared__ u32 sums[256];
  sums[threadIdx.x] = in[thread_id()];
  for (u32 stride = blockDim.x / 2; stride > 0; stride /= 2) {
    __syncthreads();
    if (threadIdx.x < stride) sums[threadIdx.x] += sums[threadIdx.x + stride];
  }
  if (threadIdx.x == 0) out[blockIdx.x] = sums[0];
}

extern "C" __global__ void sum_by_shuffles(const u32* in, u32* out) {
  u32 sum = in[thread_id()];
  for (u32 stride = 16; stride > 0; stride /= 2) sum += __shfl_down_sync(~0u, sum, stride);
  if (threadIdx.x % 32 == 0) atomicAdd(&out[blockIdx.x], sum);
}

extern "C" __global__ void histogram(const u32* in, u32* out) { atomicAdd(&out[in[thread_id()] % 256], 1); }

// No thread can end before the last has started.
extern "C" __global__ void mirror(const u32* in, u32* out) {
  const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  out[thread_id()] = in[thread_id()];
  grid.sync();
  const u32 opposite = out[gridDim.x * blockDim.x - 1 - thread_id()];
  grid.sync();
  out[thread_id()] = opposite;
}
