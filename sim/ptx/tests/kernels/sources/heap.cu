// launch: --grid 2 --block 20
// builds: nvcc12 nvcc13-debug nvrtc clang
#include "common.cuh"

struct Link {
  Link* next;
  unsigned value;
  __device__ Link(Link* next, unsigned value) : next(next), value(value) {}
  __device__ virtual ~Link() {}
};

struct Counted {
  unsigned* count = nullptr;
  __device__ ~Counted() { ++*count; }
};

KERNEL {
  Digest digest(out);
  Link* list = nullptr;
  for (unsigned i = 0; i <= rank() % 4; ++i) list = new Link(list, noise(i));
  while (Link* link = list) {
    digest << link->value;
    list = link->next;
    delete link;
  }
  unsigned destroyed = 0, count = rank() % 3 + 1;
  Counted* array = new Counted[count];
  for (unsigned i = 0; i < count; ++i) array[i].count = &destroyed;
  delete[] array;
  digest << destroyed;

  unsigned length = rank() % 11 + 5;
  char* bytes = static_cast<char*>(malloc(length));
  char copy[16] = {};
  memset(bytes, rank(), length);
  memcpy(bytes + 1, "abcd", rank() % 5);
  memcpy(copy, bytes, length);
  digest.each(copy) << reinterpret_cast<u64>(bytes) % 16;
  free(bytes);
  free(nullptr);

  // One thread allocates, all use, and another frees.
  __shared__ unsigned* words;
  if (threadIdx.x == 0) words = static_cast<unsigned*>(malloc(20 * sizeof(unsigned)));
  __syncthreads();
  words[threadIdx.x] = noise(7);
  __syncthreads();
  digest << words[19 - threadIdx.x];
  __syncthreads();
  if (threadIdx.x == 19) free(words);
  if (rank() == 0) {
    void* volatile huge = malloc(u64(1) << 40);
    printf("a terabyte: %s\n", huge ? "given" : "refused");
  }
}
