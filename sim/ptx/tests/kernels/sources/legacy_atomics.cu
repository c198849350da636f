// launch: --grid 3 --block 40
// builds: nvcc12-lines nvcc13-sm90 nvrtc clang
#include "common.cuh"

__device__ struct {
  int sum, least, most;
  unsigned wrapped, unwrapped, bits, lock, guarded, finished;
  u64 wide;
  float single;
  double real;
} totals;
__device__ unsigned partial[3];

KERNEL {
  __shared__ unsigned bins[4];
  __shared__ bool is_last;
  if (threadIdx.x < 4) bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd_block(&bins[noise() % 4], 1);
  atomicSub(&totals.sum, rank());
  atomicMin(&totals.least, int(noise()));
  atomicMax(&totals.most, int(noise()));
  atomicInc(&totals.wrapped, 6);
  atomicDec(&totals.unwrapped, 6);
  atomicXor_system(&totals.bits, noise());
  atomicMax(&totals.wide, wide_noise());
  atomicAdd(&totals.single, 0.5f);
  atomicAdd(&totals.real, double(noise()));
  if (threadIdx.x % 10 == 0) {
    while (atomicCAS(&totals.lock, 0, 1) != 0) __nanosleep(20);
    __threadfence();
    totals.guarded += rank();
    __threadfence();
    atomicExch(&totals.lock, 0);
  }
  __syncthreads();

  // The block that finishes last reads what the others left.
  if (threadIdx.x == 0) {
    partial[blockIdx.x] = bins[0] | bins[1] << 8 | bins[2] << 16 | bins[3] << 24;
    __threadfence();
    is_last = atomicInc(&totals.finished, 3) == 2;
    __threadfence();
  }
  __syncthreads();
  if (is_last && threadIdx.x < 3) out[threadIdx.x] = partial[threadIdx.x];
  if (is_last && threadIdx.x == 39) {
    printf("%d %d %d %u %u %x %u\n", totals.sum, totals.least, totals.most, totals.wrapped,
           totals.unwrapped, totals.bits, totals.guarded);
    printf("%llx %g %.0f\n", totals.wide, totals.single, totals.real);
  }
}
