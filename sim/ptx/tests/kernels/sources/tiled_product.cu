// launch: --grid 2,2 --block 8,8
// builds: nvcc12 nvcc13-lines nvrtc clang
#include "common.cuh"

constexpr int SIDE = 16, TILE = 8;

__device__ float element(int row, int column) { return (row * 7 + column * 3) % 11 - 5; }

KERNEL {
  __shared__ float left[TILE][TILE + 1], right[TILE][TILE + 1];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
  float sum = 0;
  for (int start = 0; start < SIDE; start += TILE) {
    left[y][x] = element(row, start + x);
    right[y][x] = element(column, start + y) / 4;
    __syncthreads();
    for (int k = 0; k < TILE; ++k) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  reinterpret_cast<float*>(out)[row * SIDE + column] = sum;
  if (row == 15 && column == 3) printf("%.2f\n", sum);
}
