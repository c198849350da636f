// The host needs a scratch buffer for one call. The simulator's host side is in hosts.rs.
// launch: --grid 1 --block 1 --arg pinned:16 --arg u32:7
// build: nvcc13-lines
// mistake: The host frees memory before it answers
// finding: hang
#include <cuda/atomic>

#include "common.cuh"

struct Mailbox {
  cuda::atomic<unsigned> asked, answered;
  unsigned request, answer;
};

KERNEL(Mailbox) {
  state->request = salt;
  state->asked.store(1, cuda::memory_order_release);
  while (!state->answered.load(cuda::memory_order_acquire)) keep_waiting();  // party A
  assert(state->answer == 2 * salt);
}

#ifdef ON_GPU
HOST_PROGRAM(Mailbox) {
  void* scratch;
  must(cudaMalloc(&scratch, 256));
  launch();
  while (state->asked.load(cuda::memory_order_acquire) != 1) keep_waiting();
  state->answer = 2 * state->request;
#ifdef BROKEN
  must(cudaFree(scratch));
  state->answered.store(1, cuda::memory_order_release);
#else
  state->answered.store(1, cuda::memory_order_release);
  must(cudaFree(scratch));
#endif
}
#endif
