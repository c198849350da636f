// Inserts into a table with linear probing, then looks every key up.
// launch: --grid 2 --block 4 --arg buf:68 --arg u32:7
// build: nvcc13-lines
// mistake: Claims a slot that looked empty with an exchange
// finding: fault
#include "common.cuh"

constexpr unsigned SLOTS = 16, EMPTY = 0;

struct Table {
  unsigned keys[SLOTS], finished;
};

__device__ unsigned home(unsigned key) { return key * 0x9e3779b1u >> 28; }
__device__ unsigned key_of(unsigned thread, unsigned salt) { return input(thread * 13, salt); }

__device__ void insert(Table* table, unsigned key) {
  for (unsigned at = home(key);; at = (at + 1) % SLOTS) {
    if (*(volatile unsigned*)&table->keys[at] != EMPTY) continue;
#ifdef BROKEN
    if (atomicExch(&table->keys[at], key) == EMPTY) return;
#else
    if (atomicCAS(&table->keys[at], EMPTY, key) == EMPTY) return;
#endif
  }
}

__device__ bool contains(const Table* table, unsigned key) {
  unsigned at = home(key);
  while (table->keys[at] != key && table->keys[at] != EMPTY) at = (at + 1) % SLOTS;
  return table->keys[at] == key;
}

KERNEL(Table) {
  unsigned threads = gridDim.x * blockDim.x;
  insert(state, key_of(rank(), salt));
  if (finishes_last(&state->finished, threads)) {
    for (unsigned at = 0; at < threads; at++) assert(contains(state, key_of(at, salt)));  // party A
  }
}
