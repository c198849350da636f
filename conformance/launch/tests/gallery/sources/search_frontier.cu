// One level of a breadth-first search, in which neighbours are shared and each is queued once.
// launch: --grid 2 --block 4 --arg buf:136 --arg u32:7
// build: nvcc12-lines
// mistake: Tests the visited bit and sets it in two steps
// finding: fault
#include "common.cuh"

constexpr unsigned VERTICES = 16, DEGREE = 4;

struct Level {
  unsigned visited, queued, queue[31], finished;
};

KERNEL(Level) {
  for (unsigned edge = 0; edge < DEGREE; edge++) {
    unsigned vertex = input(rank() * 2 + edge, salt) % VERTICES, bit = 1u << vertex;
    if (*(volatile unsigned*)&state->visited & bit) continue;
#ifdef BROKEN
    atomicOr(&state->visited, bit);
#else
    if (atomicOr(&state->visited, bit) & bit) continue;
#endif
    state->queue[atomicAdd(&state->queued, 1) % 31] = vertex;
  }
  if (finishes_last(&state->finished, gridDim.x * blockDim.x)) {
    assert(state->queued == VERTICES);  // party A
  }
}
