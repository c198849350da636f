// What a source's `assert`, spins and host side become on a GPU.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdio>
#include <functional>
#include <optional>
#include <thread>

// What one side saw in one round.
struct Verdict {
  unsigned long long patience_ns, first_wait_ns;
  bool is_wrong, has_hung;
};

__device__ Verdict device_verdict;
Verdict host_verdict;

struct GaveUp {};
struct Crashed {};

inline __host__ __device__ volatile Verdict& verdict() {
#ifdef __CUDA_ARCH__
  return device_verdict;
#else
  return host_verdict;
#endif
}

// A real one would end the context, and with it the count.
#undef assert
#define assert(condition) ((condition) ? void() : void(verdict().is_wrong = true))

inline __host__ __device__ unsigned long long now_ns() {
#ifdef __CUDA_ARCH__
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
#else
  return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
#endif
}

// Ends its thread once the round has been waiting for too long. It has no fence to hide a bug.
inline __host__ __device__ void keep_waiting() {
  unsigned long long since = verdict().first_wait_ns, now = now_ns();
  if (since == 0) verdict().first_wait_ns = now;
  if (since == 0 || now < since + verdict().patience_ns) return;
  verdict().has_hung = true;
#ifdef __CUDA_ARCH__
  asm volatile("exit;");
#else
  throw GaveUp();
#endif
}

inline void must(cudaError_t status) {
  if (status == cudaSuccess) return;
  fprintf(stderr, "%s\n", cudaGetErrorString(status));
  throw Crashed();
}

inline cudaStream_t new_stream() {
  cudaStream_t stream;
  must(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

using Action = std::function<void()>;

inline void until_it_gives_up(const Action& action) {
  try {
    action();
  } catch (GaveUp) {
  }
}

// The two start together, as they do in the simulator.
inline void run_beside(const Action& launch, const Action& host) {
  std::atomic<bool> has_started{false};
  std::thread thread([&] {
    has_started = true;
    until_it_gives_up(host);
  });
  while (!has_started) std::this_thread::yield();
  launch();
  thread.join();
}

// One round's host code, for a source that has none.
template <class State>
void drive(State*, unsigned, const Action& launch) {
  launch();
}

#define HOST_PROGRAM(State) void drive(State* state, unsigned salt, const Action& launch)

#define HOST_SIDE(State)                                                  \
  void host(State*, unsigned);                                            \
  HOST_PROGRAM(State) { run_beside(launch, [=] { host(state, salt); }); } \
  void host(State* state, unsigned salt)
