// launch: --grid 2 --block 20
// builds: nvcc12 nvcc13-sm90 nvcc13-debug nvrtc clang
#include "common.cuh"

__device__ unsigned twice(unsigned value) { return value * 2; }
__device__ unsigned flip(unsigned value) { return ~value; }
__device__ unsigned mirror(unsigned value) { return __brev(value); }

struct Command {
  const char* name;
  unsigned (*action)(unsigned);
  short weight;
};
struct Node {
  const Node* next;
  double value;
};
struct __attribute__((packed)) Packed {
  char tag;
  int* pointer;
};

__device__ Command commands[] = {{"twice", twice, -1}, {"flip", flip, 2}, {"mirror", mirror, 3}};
__constant__ unsigned (*constant_actions[])(unsigned) = {mirror, twice};
__device__ int ragged[3][4] = {{1}, {2, 3}, {-4, 5, 6}};
__device__ int* middle = &ragged[1][1];
__device__ Packed packed = {'p', &ragged[2][0]};
__device__ Node tail = {nullptr, 0.25}, head = {&tail, -1.5};
__constant__ float weights[5] = {0.5f, -2.0f, 1e-40f};
__constant__ signed char deltas[] = {-128, 127, -1};
__device__ const float* weight_pointer = &weights[1];
__device__ u64 zeroed[40];

OUTLINED float read_anywhere(const float* pointer) { return *pointer; }

KERNEL {
  Digest digest(out);
  static const short primes[] = {2, 3, 5, 7, 11};
  const Command& command = commands[noise() % 3];
  digest << command.action(noise(1)) << command.weight << command.name[1];
  digest << constant_actions[noise(2) % 2](noise(3)) << (command.action == flip);
  digest << ragged[noise(4) % 3][noise(5) % 4] << *middle << *packed.pointer << packed.tag;
  for (const Node* node = &head; node; node = node->next) digest << node->value;
  digest << weights[rank() % 5] << int(deltas[rank() % 3]) << primes[rank() % 5];
  digest << read_anywhere(weight_pointer) << read_anywhere(&weights[rank() % 5]);
  digest << (zeroed[rank()] += wide_noise());
  if (rank() == 0) {
    for (const Command& each : commands) printf("%s(6) = %u\n", each.name, each.action(6));
  }
}
