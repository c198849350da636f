// The host launches a helper to serve a call. The simulator's host side is in hosts.rs.
// launch: --grid 1 --block 1 --arg pinned:16 --arg u32:7
// build: nvcc12-lines
// mistake: A helper's first launch comes while the kernel waits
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

extern "C" __global__ void helper(Mailbox* state) { state->answer = 2 * state->request; }

#ifdef ON_GPU
HOST_PROGRAM(Mailbox) {
  static cudaStream_t side = new_stream();
  auto help = [&] {
    helper<<<1, 1, 0, side>>>(state);
    must(cudaStreamSynchronize(side));
  };
#ifndef BROKEN
  help();
#endif
  launch();
  while (state->asked.load(cuda::memory_order_acquire) != 1) keep_waiting();
  help();
  state->answered.store(1, cuda::memory_order_release);
}
#endif
