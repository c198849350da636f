// launch: --grid 3 --block 4
// builds: nvcc12-lines nvcc13-sm90 nvrtc clang
#include <cuda/atomic>

#include "common.cuh"

__device__ cuda::atomic<unsigned, cuda::thread_scope_device> turn;
__device__ cuda::std::atomic_flag is_locked;
__device__ unsigned baton, guarded, is_ready, message[3];

KERNEL {
  while (is_locked.test_and_set(cuda::std::memory_order_acquire)) {}
  guarded += rank();
  is_locked.clear(cuda::std::memory_order_release);

  cuda::atomic_ref<unsigned, cuda::thread_scope_device> ready(is_ready);
  if (rank() == 0) {
    for (unsigned i = 0; i < 3; ++i) message[i] = noise(i);
    cuda::atomic_thread_fence(cuda::std::memory_order_release, cuda::thread_scope_device);
    ready.store(1, cuda::std::memory_order_relaxed);
  }
  while (ready.load(cuda::std::memory_order_relaxed) == 0) {}
  cuda::atomic_thread_fence(cuda::std::memory_order_acquire, cuda::thread_scope_device);

  for (unsigned seen; (seen = turn.load(cuda::std::memory_order_acquire)) != rank();) turn.wait(seen);
  out[rank()] = baton = baton * 31 + message[rank() % 3];
  if (threadIdx.x == 0) printf("block %u has %u\n", blockIdx.x, baton);
  if (rank() == 11) printf("%u\n", guarded);
  turn.store(rank() + 1);
  turn.notify_all();
}
