// launch: --grid 1 --block 2
// builds: nvcc12 nvcc13-sm90 nvrtc clang
#include <cuda/semaphore>
#include <cuda/std/chrono>

#include "common.cuh"

namespace chrono = cuda::std::chrono;

__device__ cuda::binary_semaphore<cuda::thread_scope_device> never(0);

KERNEL {
  auto start = chrono::system_clock::now();
  while (chrono::system_clock::now() - start < chrono::microseconds(50)) {}
  long long ticks = clock64();
  while (clock64() - ticks < 10000) {}
  bool is_acquired = never.try_acquire_for(chrono::milliseconds(2));
  auto waited = chrono::duration_cast<chrono::milliseconds>(chrono::system_clock::now() - start);
  out[rank()] = waited.count() >= 2;
  if (rank() == 0) printf("acquired: %d\n", is_acquired);
}
