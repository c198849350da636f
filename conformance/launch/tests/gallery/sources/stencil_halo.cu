// A three-point stencil, whose blocks load a halo from a zeroed field and add a source term.
// launch: --grid 2 --block 64 --arg buf:512 --arg u32:7
// build: nvcc12-lines
// mistake: The last block's halo is one past the field's end
// finding: fault
#include "common.cuh"

constexpr unsigned THREADS = 64, CELLS = 2 * THREADS;

KERNEL(const unsigned) {
  __shared__ unsigned tile[THREADS + 2];
  unsigned cell = rank(), at = threadIdx.x + 1;
  tile[at] = state[cell] + input(cell, salt);
  if (at == 1) tile[0] = (cell > 0 ? state[cell - 1] : 0) + input(cell - 1, salt);
  if (at == THREADS) {
#ifdef BROKEN
    bool is_inside = cell < CELLS;
#else
    bool is_inside = cell + 1 < CELLS;
#endif
    tile[at + 1] = (is_inside ? state[cell + 1] : 0) + input(cell + 1, salt);  // party A
  }
  __syncthreads();
  assert(tile[at - 1] + tile[at] + tile[at + 1] == 3 * input(cell, salt));
}
