// A kernel raises a flag for each request, and waits for the host's count of answers.
// launch: --grid 1 --block 1 --host-kernel host --arg pinned:16 --arg u32:7
// build: nvcc13-lines
// mistake: The host lowers the flag after answering, and erases the next signal
// finding: hang
#include <cuda/atomic>

#include "common.cuh"

constexpr unsigned REQUESTS = 4;

struct Mailbox {
  cuda::atomic<unsigned> is_raised, answers;
  unsigned request, answer;
};

KERNEL(Mailbox) {
  for (unsigned at = 0; at < REQUESTS; at++) {
    state->request = input(at, salt);
    state->is_raised.store(1, cuda::memory_order_release);
    while (state->answers.load(cuda::memory_order_acquire) == at) keep_waiting();  // party A
    assert(state->answer == 2 * input(at, salt));
  }
}

HOST_SIDE(Mailbox) {
  for (unsigned at = 0; at < REQUESTS; at++) {
    while (!state->is_raised.load(cuda::memory_order_acquire)) keep_waiting();  // party B
    state->answer = 2 * state->request;
#ifdef BROKEN
    state->answers.store(at + 1, cuda::memory_order_release);
    state->is_raised.store(0, cuda::memory_order_release);
#else
    state->is_raised.store(0, cuda::memory_order_release);
    state->answers.store(at + 1, cuda::memory_order_release);
#endif
  }
}
