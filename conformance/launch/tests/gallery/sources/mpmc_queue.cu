// A bounded queue for many producers and consumers, whose slots each count their turns.
// launch: --grid 4 --block 2 --arg buf:48 --arg u32:7
// build: nvcc12-lines
// mistake: A producer waits for an empty slot, not for its own lap
// finding: race
#include <cuda/atomic>

#include "common.cuh"

constexpr unsigned SLOTS = 2, EACH = 2;

struct Slot {
  // Even while it is empty.
  cuda::atomic<unsigned, cuda::thread_scope_device> turn;
  unsigned item;
};

struct Queue {
  unsigned pushes, pops, total, finished;
  Slot slots[SLOTS];
};

__device__ void push(Queue* queue, unsigned item) {
  unsigned ticket = atomicAdd(&queue->pushes, 1), turn = ticket / SLOTS * 2;
  Slot& slot = queue->slots[ticket % SLOTS];
#ifdef BROKEN
  while ((turn = slot.turn.load(cuda::memory_order_acquire)) % 2 != 0) keep_waiting();
#else
  while (slot.turn.load(cuda::memory_order_acquire) != turn) keep_waiting();
#endif
  slot.item = item;  // party A
  slot.turn.store(turn + 1, cuda::memory_order_release);
}

__device__ unsigned pop(Queue* queue) {
  unsigned ticket = atomicAdd(&queue->pops, 1), turn = ticket / SLOTS * 2 + 1;
  Slot& slot = queue->slots[ticket % SLOTS];
  while (slot.turn.load(cuda::memory_order_acquire) != turn) keep_waiting();
  unsigned item = slot.item;
  slot.turn.store(turn + 1, cuda::memory_order_release);
  return item;
}

KERNEL(Queue) {
  unsigned producers = gridDim.x * blockDim.x / 2;
  for (unsigned at = 0; at < EACH; at++) {
    if (rank() < producers) {
      push(state, input(rank() * EACH + at, salt));
    } else {
      atomicAdd(&state->total, pop(state));
    }
  }
  if (finishes_last(&state->finished, 2 * producers)) {
    assert(state->total == sum_below(producers * EACH, salt));
  }
}
