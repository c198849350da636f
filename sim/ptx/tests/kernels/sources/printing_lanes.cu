// launch: --grid 1 --block 32
// seeds: 0
// builds: nvcc12 nvcc13-sm90 clang
#include "common.cuh"

KERNEL {
  printf("lane %u\n", threadIdx.x);
  if (threadIdx.x % 8 == 3) printf("again %u\n", threadIdx.x);
  __syncwarp();
  for (unsigned round = 0; round < 2; ++round) {
    if (threadIdx.x < 3) printf("round %u of %u\n", round, threadIdx.x);
    __syncwarp();
  }
  out[rank()] = rank();
}
