// Jacobi steps between two shared buffers, on a ramp that rises by one each step.
// launch: --grid 1 --block 64 --arg buf:256 --arg u32:7
// build: nvcc13-lines
// mistake: An edge thread writes its ghost cell after the barrier
// finding: race
// missing: a barrier
#include "common.cuh"

constexpr unsigned CELLS = 64, STEPS = 4;

KERNEL(unsigned) {
  __shared__ unsigned buffers[2][CELLS + 2];
  unsigned at = threadIdx.x + 1, value = input(at, salt);
  // Thread 0 looks after both ghost cells.
  auto set_ghosts = [&](unsigned* field, unsigned step) {
    field[0] = input(0, salt) + step;
    field[CELLS + 1] = input(CELLS + 1, salt) + step;  // party A
  };
  for (unsigned step = 0; step < STEPS; step++) {
    unsigned* field = buffers[step % 2];
    field[at] = value;
#ifdef BROKEN
    __syncthreads();
    if (threadIdx.x == 0) set_ghosts(field, step);
#else
    if (threadIdx.x == 0) set_ghosts(field, step);
    __syncthreads();
#endif
    value = (field[at - 1] + field[at + 1]) / 2 + 1;  // party B
  }
  state[threadIdx.x] = value;
  assert(value == input(at, salt) + STEPS);
}
