// Usage: client SCENARIO DESCRIPTOR PORTS. Calls the functions of mod.rs through LLVM's header.
#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include "rpc_dispatch.h"

#define CHECK(...) \
  if (!(__VA_ARGS__)) fprintf(stderr, "line %d: not %s\n", __LINE__, #__VA_ARGS__), _Exit(1)
#define CALL(function, ...) rpc::dispatch<opcode::function, function>(*client, ##__VA_ARGS__)

struct Padded {
  bool flag;
  uint16_t count;
  double wide;
  uint8_t tail;
};
struct Large {
  Padded head;
  uint32_t words[40];
};
struct Incomplete;

// Only their types are used.
void nothing();
int answer();
double sum(int8_t, int64_t, float, uint16_t, bool);
void *differences(void *, Incomplete *, int (*)(const char *));
Large turn(uint8_t, Large);
int bump(Padded *);
uint64_t add_to(const int16_t *, uint8_t, int32_t *);
int64_t length(const char *);

namespace opcode {
enum : uint32_t { nothing = 0x9100, answer, sum, differences, turn, bump, add_to, length };
}

static rpc::Client *client;

static void values() {
  CALL(nothing);
  CHECK(CALL(answer) == -42);
  CHECK(CALL(sum, int8_t(-2), int64_t(1) << 40, 0.5f, uint16_t(65535), true) ==
        -(0x1p40 + 65533.5));
  void *got = CALL(differences, (void *)0xF00, (Incomplete *)0x0BA, &puts);
  CHECK(uintptr_t(got) == (0xFBA ^ uintptr_t(&puts)));
}

static void structs() {
  Large large = {{true, 300, 2.5, 0}, {}};
  for (uint32_t index = 0; index < 40; index++) large.words[index] = index * 0x01010101;
  Large got = CALL(turn, uint8_t(3), large);
  CHECK(got.head.flag && got.head.count == 300 && got.head.wide == 2.5 && got.head.tail == 3);
  for (int index = 0; index < 40; index++) CHECK(got.words[index] == large.words[(index + 3) % 40]);
}

static void spans(uint64_t count) {
  std::vector<int16_t> terms(count + 1);
  std::vector<int32_t> sums(count + 1, 1000);
  for (uint64_t index = 0; index <= count; index++) terms[index] = int16_t(-1 - index);
  uint64_t lengths = CALL(add_to, rpc::span<const int16_t>{terms.data(), count}, uint8_t(7),
                          rpc::span<int32_t>{sums.data(), count});
  CHECK(lengths == (count << 32 | count) && sums[count] == 1000);
  for (uint64_t index = 0; index < count; index++) CHECK(sums[index] == 1000 + 7 * terms[index]);
}

static void pointers() {
  Padded pair[2], expected[2];
  memset(pair, 0x5A, sizeof pair);
  for (Padded &one : pair) one.flag = false, one.count = 9, one.wide = 1.5;
  memcpy(expected, pair, sizeof pair);
  expected[0].flag = true, expected[0].wide = 2.5;
  CHECK(CALL(bump, &pair[0]) == 9 && !memcmp(pair, expected, sizeof pair));
  CHECK(CALL(bump, rpc::span<Padded>{pair, 2}) == 18 && !pair[0].flag && pair[1].wide == 2.5);
  CHECK(CALL(bump, (Padded *)nullptr) == 0);
  for (uint64_t count : {0, 1, 14, 15, 30, 31, 2000}) spans(count);
}

// These lie in read-only memory, so a server that sent them back would end this client.
static void constants() {
  static const int16_t TERM = 5;
  int32_t total = 1;
  CHECK(CALL(add_to, &TERM, uint8_t(2), &total) == (1ull << 32 | 1) && total == 11);
  CHECK(CALL(length, "literal") == 7 && CALL(length, "") == 0);
  CHECK(CALL(length, (const char *)nullptr) == -1);
  CHECK(CALL(length, std::string(1000, 'x').c_str()) == 1000);
}

static void threads() {
  std::vector<std::thread> all;
  for (uint64_t index = 0; index < 3; index++) all.emplace_back([=] { values(), spans(20 * index); });
  for (std::thread &one : all) one.join();
}

int main(int count, char **arguments) {
  CHECK(count == 4);
  uint32_t ports = atoi(arguments[3]);
  void *region = mmap(nullptr, rpc::Server::allocation_size(1, ports), PROT_READ | PROT_WRITE,
                      MAP_SHARED, atoi(arguments[2]), 0);
  CHECK(region != MAP_FAILED);
  client = new rpc::Client(ports, region);
  const std::pair<std::string, void (*)()> scenarios[] = {
      {"values", values},       {"structs", structs}, {"pointers", pointers},
      {"constants", constants}, {"threads", threads},
  };
  for (auto [name, run] : scenarios)
    if (name == arguments[1]) run(), puts("passed");
}
