// Each block moves money to the next account in a circle, and holds both accounts' locks.
// launch: --grid 3 --block 1 --arg buf:28 --arg u32:7
// build: nvcc12-lines
// mistake: Takes the two locks in no fixed order
// finding: hang
#include "common.cuh"

constexpr unsigned ACCOUNTS = 3;

struct Bank {
  unsigned locks[ACCOUNTS], balances[ACCOUNTS], finished;
};

__device__ void lock(unsigned* word) {
  while (atomicCAS(word, 0, 1) != 0) keep_waiting();  // party A
  __threadfence();
}

__device__ void unlock(unsigned* word) {
  __threadfence();
  atomicExch(word, 0);
}

KERNEL(Bank) {
  unsigned from = blockIdx.x, to = (from + 1) % ACCOUNTS;
#ifdef BROKEN
  unsigned first = from, second = to;
#else
  unsigned first = min(from, to), second = max(from, to);
#endif
  lock(&state->locks[first]);
  lock(&state->locks[second]);
  state->balances[from] -= salt;
  state->balances[to] += salt;
  unlock(&state->locks[second]);
  unlock(&state->locks[first]);
  if (finishes_last(&state->finished, ACCOUNTS)) {
    for (unsigned balance : state->balances) assert(balance == 0);
  }
}
