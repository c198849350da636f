#include <cstdio>
struct Box { volatile unsigned is_full; unsigned values[32]; };

__global__ void fill(Box* box) {
  box->values[threadIdx.x] = threadIdx.x;
  __syncthreads();
  __threadfence();
  if (threadIdx.x == 0) box->is_full = 1;
}

__global__ void take(Box* box) {  // The host's side.
  while (!box->is_full) {}
  __threadfence();
  printf("%u\n", box->values[5]);
}
