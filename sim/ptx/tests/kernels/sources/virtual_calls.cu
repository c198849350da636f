// launch: --grid 1 --block 48
// builds: nvcc12 nvcc13-debug nvrtc clang
#include "common.cuh"

struct Shape {
  __device__ virtual int area() const = 0;
  __device__ virtual const char* name() const { return "shape"; }
  __device__ virtual ~Shape() {}
};

struct Counter {
  int count = 3;
  __device__ virtual int bump(int by) { return count += by; }
};

struct Square : Shape {
  int side;
  __device__ explicit Square(int side) : side(side) {}
  __device__ int area() const override { return side * side; }
  __device__ const char* name() const override { return "square"; }
};

struct Strip : Counter, Shape {
  __device__ int area() const override { return count * 2; }
  __device__ int bump(int by) override { return count -= by; }
};

struct Left : virtual Counter {};
struct Right : virtual Counter {
  __device__ int bump(int by) override { return count *= by; }
};
struct Diamond : Left, Right {};

OUTLINED int measure(const Shape& shape) { return shape.area(); }
OUTLINED int apply(Counter& counter, int (Counter::*method)(int), int by) {
  return (counter.*method)(by);
}

KERNEL {
  Digest digest(out);
  Square square(noise() % 100);
  Strip strip;
  Diamond diamond;
  Counter plain;
  Counter* counters[] = {&strip, static_cast<Left*>(&diamond), &plain};
  Shape* shapes[] = {&square, &strip};
  for (unsigned round = 0; round < 4; ++round) {
    digest << apply(*counters[noise(round) % 3], &Counter::bump, round + 2);
    digest << measure(*shapes[noise(round + 9) % 2]);
  }
  if (rank() == 0) {
    for (Shape* shape : shapes) printf("%s %d\n", shape->name(), measure(*shape));
  }
}
