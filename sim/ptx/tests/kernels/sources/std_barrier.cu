// launch: --grid 2 --block 40
// builds: nvcc12 nvcc13 nvcc13-sm90 nvrtc clang
#include <cuda/barrier>

#include "common.cuh"

struct CountPhases {
  unsigned* phases;
  __device__ void operator()() noexcept { ++*phases; }
};

// From sm_80 on, the first is an mbarrier.
using Plain = cuda::barrier<cuda::thread_scope_block>;
using Counting = cuda::barrier<cuda::thread_scope_block, CountPhases>;

KERNEL {
  Digest digest(out);
  __shared__ u64 plain_bytes[sizeof(Plain) / 8], counting_bytes[sizeof(Counting) / 8];
  __shared__ unsigned words[40], phases;
  Plain& plain = *reinterpret_cast<Plain*>(plain_bytes);
  Counting& counting = *reinterpret_cast<Counting*>(counting_bytes);
  if (threadIdx.x == 0) {
    phases = 0;
    init(&plain, 40);
    new (&counting) Counting(40, CountPhases{&phases});
  }
  __syncthreads();
  for (unsigned round = 0; round < 2; ++round) {
    words[threadIdx.x] = noise(round);
    Plain::arrival_token token = plain.arrive();
    digest << round;
    plain.wait(static_cast<Plain::arrival_token&&>(token));
    digest << words[39 - threadIdx.x];
    counting.arrive_and_wait();
    digest << phases;
  }
  if (threadIdx.x >= 8) return plain.arrive_and_drop();
  plain.arrive_and_wait();
  words[threadIdx.x] = noise(5);
  plain.arrive_and_wait();
  digest << words[7 - threadIdx.x];
  if (rank() == 0) printf("%u phases\n", phases);
}
