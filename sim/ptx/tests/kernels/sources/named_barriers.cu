// launch: --grid 1 --block 128
// builds: nvcc12 nvcc13-sm90 nvrtc clang
#include "common.cuh"

constexpr int FULL = 1, EMPTY = 2, VOTE = 3;

__device__ void arrive(int name) { asm volatile("bar.arrive %0, 64;" ::"r"(name) : "memory"); }
__device__ void wait(int name) { asm volatile("bar.sync %0, 64;" ::"r"(name) : "memory"); }

__device__ unsigned count(bool holds) {
  unsigned total;
  asm volatile("{ .reg .pred p; setp.eq.u32 p, %1, 0; barrier.red.popc.u32 %0, %2, 64, !p; }"
               : "=r"(total) : "r"(unsigned(holds)), "n"(VOTE) : "memory");
  return total;
}

KERNEL {
  Digest digest(out);
  __shared__ unsigned slots[32];
  unsigned warp = rank() / 32, lane = rank() % 32;
  for (unsigned round = 0; round < 3; ++round) {
    if (warp == 0) {
      if (round > 0) wait(EMPTY);
      slots[lane] = noise(round);
      arrive(FULL);
    } else if (warp == 1) {
      wait(FULL);
      digest << slots[31 - lane];
      if (round < 2) arrive(EMPTY);
    } else {
      digest << count(noise(round) & 1);
    }
  }
  digest << __syncthreads_count(noise() % 3) << !!__syncthreads_and(rank() < 128);
  digest << !!__syncthreads_and(rank() != 77) << !!__syncthreads_or(rank() == 77);
  if (warp == 3) return;
  int rest = __syncthreads_count(1 + lane % 2 == 2);
  if (rank() == 0) printf("%d\n", rest);
}
