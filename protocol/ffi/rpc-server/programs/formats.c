/* printf, from release 19's clients and from earlier ones, against glibc's text. */
#include "rig.h"

#define FORMAT "%d|%-8s|%ld|%05.1f|%c|%#x|%s|%%\n"

static char expected[1 << 16];

static void append(char *bytes, uint64_t *size, int is_packed, const void *value, size_t length) {
  if (!is_packed) *size = (*size + length - 1) / length * length;
  memcpy(bytes + *size, value, length);
  *size += length;
}

static int lay_out(int lane, int is_packed, char *bytes, uint64_t *size) {
  int negative = -lane, letter = 'a' + lane % 26, bits = 255 + lane;
  const char *word = lane % 2 ? "odd" : "", *tail = &"a string that takes more than one packet of the "
                                                     "stream, in the lowest lanes"[lane];
  long wide = 1l << (lane % 62);
  double half = lane + 0.5;
  *size = 0;
#define APPEND(value) append(bytes, size, is_packed, &value, sizeof value)
  APPEND(negative), APPEND(word), APPEND(wide), APPEND(half), APPEND(letter), APPEND(bits);
  APPEND(tail);
  return sprintf(strchr(expected, 0), FORMAT, negative, word, wide, half, letter, bits, tail);
}

static void print(uint16_t opcode, FILE *stream, uint64_t mask, int asks_for_size) {
  struct port *port = open_port(device, lanes, opcode, mask);
  rpc_buffer_t packets[64] = {0};
  char arguments[64][64] = {{0}};
  void *bytes[64];
  uint64_t sizes[64], argument_sizes[64];
  int lengths[64], is_packed = opcode >= RPC_PRINTF_TO_STDOUT_PACKED;
  EACH_LANE(lane, mask) {
    packets[lane].data[0] = (uintptr_t)stream, bytes[lane] = FORMAT, sizes[lane] = sizeof FORMAT;
    lengths[lane] = lay_out(lane, is_packed, arguments[lane], &argument_sizes[lane]);
  }
  if (stream) send_packets(port, packets);
  send_streams(port, bytes, sizes);
  if (asks_for_size) recv_packets(port, packets);
  EACH_LANE(lane, mask) {
    CHECK(!asks_for_size || packets[lane].data[0] == argument_sizes[lane]);
    bytes[lane] = arguments[lane];
  }
  send_streams(port, bytes, argument_sizes);
  for (;;) {
    recv_packets(port, packets);
    if (!packets[__builtin_ctzll(mask)].data[1]) break;
    EACH_LANE(lane, mask) sizes[lane] = strlen(bytes[lane] = (void *)packets[lane].data[1]) + 1;
    send_streams(port, bytes, sizes);
  }
  close_port(port);
  EACH_LANE(lane, mask) CHECK((int)packets[lane].data[0] == lengths[lane]);
}

static void print_in_every_way(void) {
  for (uint64_t seed = 0; seed < 3; seed++) {
    uint64_t mask = draw_mask(seed);
    print(RPC_PRINTF_TO_STDOUT, NULL, mask, 1);
    print(RPC_PRINTF_TO_STDOUT_PACKED, NULL, mask, 1);
    print(RPC_PRINTF_TO_STDOUT, NULL, mask, 0);
    print(RPC_PRINTF_TO_STREAM, stdout, mask, seed % 2);
    print(RPC_PRINTF_TO_STREAM_PACKED, stdout, mask, 1);
  }
  fflush(stdout);
  CHECK(file_holds("out", expected));
}

static void serve_prints(void) { serve(print_in_every_way); }

static void print_errors(void) {
  print(RPC_PRINTF_TO_STDERR, NULL, 1, 1);
  print(RPC_PRINTF_TO_STDERR_PACKED, NULL, 1, 1);
  strcat(expected, "plain\n");
  CHECK(device_write(RPC_WRITE_TO_STDERR, 0, "plain\n") == 6);
}

static void serve_errors(void) {
  int own = dup(2);
  CHECK(dup2(1, 2) == 2);
  serve(print_errors);
  CHECK(dup2(own, 2) == 2 && file_holds("out", expected));
}

void formats(void) { CHECK(in_child(serve_prints) == 0 && in_child(serve_errors) == 0); }
