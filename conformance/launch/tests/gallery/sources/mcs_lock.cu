// Mellor-Crummey and Scott's queue lock. Nodes count from 1.
// launch: --grid 4 --block 1 --arg buf:52 --arg u32:7
// build: nvcc12-lines
// mistake: Unlocking does not wait for a successor to link itself
// finding: hang
#include <cuda/atomic>

#include "common.cuh"

using Word = cuda::atomic<unsigned, cuda::thread_scope_device>;

struct Account {
  Word tail, next[5], is_granted[5];
  unsigned total, finished;
};

__device__ void lock(Account* account, unsigned me) {
  unsigned ahead = account->tail.exchange(me, cuda::memory_order_acq_rel);
  if (ahead == 0) return;
  account->next[ahead].store(me, cuda::memory_order_release);
  while (!account->is_granted[me].load(cuda::memory_order_acquire)) keep_waiting();  // party A
}

__device__ void unlock(Account* account, unsigned me) {
  unsigned last = me;
  if (account->tail.compare_exchange_strong(last, 0, cuda::memory_order_acq_rel)) return;
  unsigned behind;
#ifdef BROKEN
  if (!(behind = account->next[me].load(cuda::memory_order_acquire))) return;
#else
  while (!(behind = account->next[me].load(cuda::memory_order_acquire))) keep_waiting();
#endif
  account->is_granted[behind].store(1, cuda::memory_order_release);
}

KERNEL(Account) {
  lock(state, rank() + 1);
  state->total += input(rank(), salt);
  unlock(state, rank() + 1);
  unsigned threads = gridDim.x;
  if (finishes_last(&state->finished, threads)) assert(state->total == sum_below(threads, salt));
}
