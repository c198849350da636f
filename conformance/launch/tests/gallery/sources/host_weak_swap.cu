// The host answers by swapping a call's state. The simulator's host side is in hosts.rs.
// launch: --grid 1 --block 1 --arg pinned:12 --arg u32:7
// build: nvcc12-lines
// mistake: The host does not retry a weak compare-and-swap
// finding: hang
#include <cuda/atomic>

#include "common.cuh"

enum Phase : unsigned { IDLE, ASKED, ANSWERED };

struct Mailbox {
  cuda::atomic<unsigned> phase;
  unsigned request, answer;
};

KERNEL(Mailbox) {
  state->request = salt;
  state->phase.store(ASKED, cuda::memory_order_release);
  while (state->phase.load(cuda::memory_order_acquire) != ANSWERED) keep_waiting();  // party A
  assert(state->answer == 2 * salt);
}

#ifdef ON_GPU
HOST_PROGRAM(Mailbox) {
  launch();
  while (state->phase.load(cuda::memory_order_acquire) != ASKED) keep_waiting();
  state->answer = 2 * state->request;
  unsigned asked = ASKED;
#ifdef BROKEN
  state->phase.compare_exchange_weak(asked, ANSWERED);
#else
  while (!state->phase.compare_exchange_weak(asked, ANSWERED)) keep_waiting();
#endif
}
#endif
