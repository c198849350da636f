// A free list as Treiber's stack. The head holds a node, and above it a count of its changes.
// launch: --grid 4 --block 1 --arg buf:36 --arg u32:7
// build: nvcc12-lines
// mistake: The head has no tag, so a pop can suffer ABA
// finding: fault
#include <cuda/atomic>

#include "common.cuh"

constexpr unsigned NODES = 4, NODE_BITS = 0xff;
#ifdef BROKEN
constexpr unsigned TAG = 0;
#else
constexpr unsigned TAG = NODE_BITS + 1;
#endif

struct Pool {
  // A link is kept less its node's successor, so that zeros are a list of all the nodes.
  cuda::atomic<unsigned, cuda::thread_scope_device> head, links[NODES];
  unsigned owners[NODES];
};

__device__ bool swing(Pool* pool, unsigned& head, unsigned node) {
  return pool->head.compare_exchange_weak(head, (head & ~NODE_BITS) + TAG + node);
}

// Gives NODES if the list is empty.
__device__ unsigned pop(Pool* pool) {
  for (unsigned head = pool->head.load();; keep_waiting()) {
    unsigned node = head & NODE_BITS;
    if (node == NODES || swing(pool, head, pool->links[node].load() + node + 1)) return node;
  }
}

__device__ void push(Pool* pool, unsigned node) {
  for (unsigned head = pool->head.load();; keep_waiting()) {
    pool->links[node].store((head & NODE_BITS) - node - 1);
    if (swing(pool, head, node)) return;
  }
}

KERNEL(Pool) {
  for (unsigned round = 0; round < 4; round++) {
    unsigned node = pop(state);
    assert(node < NODES && atomicExch(&state->owners[node], 1) == 0);  // party A
    if (node == NODES) return;
    atomicExch(&state->owners[node], 0);
    push(state, node);
  }
}
