// Each launch makes one numbered call to the host. The simulator's host side is in hosts.rs.
// launch: --grid 1 --block 1 --arg pinned:16 --arg u32:7
// build: nvcc13-lines
// mistake: The kernel numbers its calls afresh at each launch, and the host does not
// finding: hang
#include <cuda/atomic>

#include "common.cuh"

struct Mailbox {
  cuda::atomic<unsigned> asked, answered;
  unsigned request, answer;
};

KERNEL(Mailbox) {
#ifdef BROKEN
  unsigned number = 1;
#else
  unsigned number = state->asked.load(cuda::memory_order_relaxed) + 1;
#endif
  state->request = salt;
  state->asked.store(number, cuda::memory_order_release);
  while (state->answered.load(cuda::memory_order_acquire) != number) keep_waiting();
  assert(state->answer == 2 * salt);
}

#ifdef ON_GPU
HOST_PROGRAM(Mailbox) {
  for (unsigned number = 1; number <= 2; number++) {
    launch();
    while (state->asked.load(cuda::memory_order_acquire) != number) keep_waiting();
    state->answer = 2 * state->request;
    state->answered.store(number, cuda::memory_order_release);
    must(cudaDeviceSynchronize());
  }
}
#endif
