// Chase and Lev's deque: block 0 pushes and pops tasks at the bottom, and the others steal the top.
// launch: --grid 3 --block 1 --arg buf:44 --arg u32:7
// build: nvcc13-lines
// mistake: The owner's fence is acquire-release, not sequentially consistent
// finding: fault
#include <cuda/atomic>

#include "common.cuh"

constexpr int TASKS = 4, NONE = -1;
constexpr auto RELAXED = cuda::memory_order_relaxed;

struct Deque {
  cuda::atomic<int, cuda::thread_scope_device> top, bottom, tasks[TASKS];
  unsigned runs[TASKS], finished;
};

__device__ int pop(Deque* deque) {
  int bottom = deque->bottom.load(RELAXED) - 1;
  deque->bottom.store(bottom, RELAXED);
#ifdef BROKEN
  cuda::atomic_thread_fence(cuda::memory_order_acq_rel, cuda::thread_scope_device);
#else
  cuda::atomic_thread_fence(cuda::memory_order_seq_cst, cuda::thread_scope_device);
#endif
  int top = deque->top.load(RELAXED);
  if (top < bottom) return deque->tasks[bottom].load(RELAXED);
  bool has_won = top == bottom && deque->top.compare_exchange_strong(top, top + 1);
  deque->bottom.store(bottom + 1, RELAXED);
  return has_won ? deque->tasks[bottom].load(RELAXED) : NONE;
}

__device__ int steal(Deque* deque) {
  int top = deque->top.load(cuda::memory_order_acquire);
  cuda::atomic_thread_fence(cuda::memory_order_seq_cst, cuda::thread_scope_device);
  if (top >= deque->bottom.load(cuda::memory_order_acquire)) return NONE;
  int task = deque->tasks[top].load(RELAXED);
  return deque->top.compare_exchange_strong(top, top + 1) ? task : NONE;
}

KERNEL(Deque) {
  if (blockIdx.x == 0) {
    for (int task = 0; task < TASKS; task++) state->tasks[task].store(task, RELAXED);
    state->bottom.store(TASKS, cuda::memory_order_release);
    for (int task; (task = pop(state)) != NONE;) atomicAdd(&state->runs[task], 1);
  } else {
    for (int attempt = 0; attempt < 2 * TASKS; attempt++) {
      if (int task = steal(state); task != NONE) atomicAdd(&state->runs[task], 1);
    }
  }
  if (finishes_last(&state->finished, gridDim.x)) {
    for (unsigned runs : state->runs) assert(runs == 1);  // party A
  }
}
