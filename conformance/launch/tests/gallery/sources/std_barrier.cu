// Threads pass values on through a `cuda::barrier`, and do other work between arriving and waiting.
// launch: --grid 1 --block 40 --arg buf:160 --arg u32:7
// build: nvcc13-lines
// mistake: Reads between `arrive` and `wait`
// finding: race
// missing: a barrier
#include <cuda/barrier>

#include "common.cuh"

#pragma nv_diag_suppress static_var_with_dynamic_init

constexpr unsigned THREADS = 40, ROUNDS = 2;

KERNEL(unsigned) {
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  __shared__ unsigned values[2][THREADS];
  unsigned me = threadIdx.x, value = input(me, salt);
  if (me == 0) init(&barrier, THREADS);
  __syncthreads();
  for (unsigned round = 0; round < ROUNDS; round++) {
    values[round % 2][me] = value;  // party A
    auto token = barrier.arrive();
    state[me] += value;
#ifdef BROKEN
    value = values[round % 2][THREADS - 1 - me];  // party B
    barrier.wait(cuda::std::move(token));
#else
    barrier.wait(cuda::std::move(token));
    value = values[round % 2][THREADS - 1 - me];
#endif
  }
  assert(value == input(me, salt) && state[me] == 2 * salt + THREADS - 1);
}
