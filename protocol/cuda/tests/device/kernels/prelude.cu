// What every test kernel starts from.
#include <warpcall/libc.cuh>
#include <warpcall/lz4_reader.cuh>
#include <warpcall/ring_calls.cuh>

using namespace warpcall;

// `data` goes to the kernel and comes back.
#define KERNEL(name)                                                                        \
  extern "C" __global__ void name(ring::Client ring, ports::Client ports, u32* failed_line, \
                                  u8* data)

#define CHECK(...)                         \
  do {                                     \
    if (!(__VA_ARGS__)) {                  \
      atomicCAS(failed_line, 0, __LINE__); \
      end_thread();                        \
    }                                      \
  } while (false)

template <typename T>
__device__ bool gives(ring::Result<T> result, u64 value) {
  return result && static_cast<u64>(result.value) == value;
}

template <typename T>
__device__ bool fails(ring::Result<T> result, ring::Failure failure) {
  return result.failure == failure;
}

__device__ bool same(Text left, Text right) {
  if (left.length != right.length) return false;
  for (u32 at = 0; at < left.length; at++) {
    if (left.bytes[at] != right.bytes[at]) return false;
  }
  return true;
}

// A name that only this thread uses: its number in four digits, and then `suffix`.
struct Own {
  char bytes[32] = {};

  __device__ explicit Own(Text suffix) {
    for (u32 at = 0, unit = 1000; at < 4; at++, unit /= 10) {
      bytes[at] = '0' + thread_id() / unit % 10;
    }
    memcpy(bytes + 4, suffix.bytes, suffix.length);
  }
  __device__ Text text() const { return bytes; }
};

#ifdef __CUDACC__

__device__ const u8* fenced(const u8* bytes, u32) { return bytes; }

#else

// A copy that ends where readable memory does, so that reading past it is a crash.
const u8* fenced(const u8* bytes, u32 length) {
  constexpr u64 ROOM = 4 << 20, FENCE = 1 << 20;
  static thread_local u8* const end = [] {
    void* const start = mmap(nullptr, ROOM + FENCE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(start, ROOM, PROT_READ | PROT_WRITE);
    return static_cast<u8*>(start) + ROOM;
  }();
  return static_cast<u8*>(memcpy(end - length, bytes, length));
}

extern "C" void run_thread(void (*kernel)(ring::Client, ports::Client, u32*, u8*),
                           const ring::Client* ring, const ports::Client* ports, u32* failed_line,
                           u8* data, u32 thread, u32 threads) {
  blockIdx = {thread, 0, 0};
  gridDim = {threads, 1, 1};
  if (setjmp(thread_start) == 0) kernel(*ring, *ports, failed_line, data);
}

#endif
