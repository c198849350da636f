// Readers share a lock that a writer takes alone, around two words that must agree.
// launch: --grid 4 --block 1 --arg buf:12 --arg u32:7
// build: nvcc13-lines
// mistake: A reader looks for a writer, then counts itself in
// finding: race
#include <cuda/atomic>

#include "common.cuh"

constexpr unsigned WRITER = 1u << 31;

struct Record {
  cuda::atomic<unsigned, cuda::thread_scope_device> lock;
  unsigned credit, debit;
};

__device__ void lock_shared(Record* record) {
  while (true) {
    unsigned seen = record->lock.load(cuda::memory_order_relaxed);
#ifdef BROKEN
    if (seen < WRITER) return void(record->lock.fetch_add(1, cuda::memory_order_acquire));
#else
    if (seen < WRITER && record->lock.compare_exchange_weak(seen, seen + 1)) return;
#endif
    keep_waiting();
  }
}

KERNEL(Record) {
  for (unsigned round = 0; round < 3; round++) {
    if (blockIdx.x == 0) {
      for (unsigned idle = 0; !state->lock.compare_exchange_weak(idle, WRITER); idle = 0) {
        keep_waiting();
      }
      state->credit += salt;  // party A
      state->debit -= salt;   // party A
      state->lock.fetch_sub(WRITER, cuda::memory_order_release);
    } else {
      lock_shared(state);
      assert(state->credit + state->debit == 0);  // party B
      state->lock.fetch_sub(1, cuda::memory_order_release);
    }
  }
}
