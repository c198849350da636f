/* The built-in stream opcodes, against the same calls made directly on twin files. */
#include "rig.h"

#include <fcntl.h>

/* Lanes alternate in threes between two streams. */
static uint64_t handles[2];
static FILE *twins[2];

static int side(int lane) { return lane / 3 % 2; }

static void send_handles(struct port *port, uint64_t mask, int word, rpc_buffer_t *packets) {
  EACH_LANE(lane, mask) packets[lane].data[word] = handles[side(lane)];
  send_packets(port, packets);
}

static void write_twins(uint64_t seed, uint64_t mask) {
  static char text[] = "one\ntwo words\n\nand a line that is longer than the first packet holds\n";
  struct port *port = open_port(device, lanes, RPC_WRITE_TO_STREAM, mask);
  rpc_buffer_t packets[64] = {0};
  void *bytes[64];
  uint64_t sizes[64];
  EACH_LANE(lane, mask) bytes[lane] = text, sizes[lane] = mix(seed + lane) % sizeof text;
  send_handles(port, mask, 0, packets);
  send_streams(port, bytes, sizes);
  recv_packets(port, packets);
  close_port(port);
  EACH_LANE(lane, mask) CHECK(packets[lane].data[0] == fwrite(text, 1, sizes[lane], twins[side(lane)]));
}

static void read_twins(uint16_t opcode, uint64_t seed, uint64_t mask) {
  struct port *port = open_port(device, lanes, opcode, mask);
  rpc_buffer_t packets[64] = {0};
  void *bytes[64];
  uint64_t sizes[64], wanted[64];
  EACH_LANE(lane, mask) packets[lane].data[0] = wanted[lane] = 1 + mix(seed + lane) % 80;
  send_handles(port, mask, 1, packets);
  recv_streams(port, bytes, sizes);
  if (opcode == RPC_READ_FROM_STREAM) recv_packets(port, packets);
  close_port(port);
  EACH_LANE(lane, mask) {
    char expected[81];
    FILE *twin = twins[side(lane)];
    size_t size = opcode == RPC_READ_FROM_STREAM             ? fread(expected, 1, wanted[lane], twin)
                  : fgets(expected, (int)wanted[lane], twin) ? strlen(expected) + 1
                                                             : 0;
    CHECK(sizes[lane] == size && !memcmp(bytes[lane], expected, size));
    CHECK(opcode == RPC_READ_FGETS || packets[lane].data[0] == size);
    free(bytes[lane]);
  }
}

static void ask_twins(uint16_t opcode, uint64_t mask, long argument, int whence) {
  struct port *port = open_port(device, lanes, opcode, mask);
  rpc_buffer_t packets[64];
  EACH_LANE(lane, mask) packets[lane] = (rpc_buffer_t){{argument, argument, whence}};
  send_handles(port, mask, opcode == RPC_UNGETC, packets);
  recv_packets(port, packets);
  close_port(port);
  EACH_LANE(lane, mask) {
    FILE *twin = twins[side(lane)];
    long got = (long)packets[lane].data[0];
    switch (opcode) {
    case RPC_FSEEK: CHECK(got == fseek(twin, argument, whence)); break;
    case RPC_FTELL: CHECK(got == ftell(twin)); break;
    case RPC_FEOF: CHECK(got == feof(twin)); break;
    case RPC_FERROR: CHECK(got == ferror(twin)); break;
    case RPC_FFLUSH: CHECK(got == fflush(twin)); break;
    case RPC_UNGETC: CHECK(got == ungetc((int)argument, twin)); break;
    default: clearerr(twin);
    }
  }
}

static void one_drawn_call(uint64_t seed) {
  uint64_t mask = draw_mask(seed), draw = mix(seed * 77);
  switch (draw % 10) {
  case 0:
  case 1:
    /* C wants a seek between reading and writing. */
    ask_twins(RPC_FSEEK, mask, 0, SEEK_END);
    write_twins(seed, mask);
    ask_twins(RPC_FFLUSH, mask, 0, 0);
    break;
  case 2: ask_twins(RPC_FSEEK, mask, (long)(draw >> 8 & 255) - 100, (int)(draw >> 16 & 3)); break;
  case 3: ask_twins(RPC_FSEEK, mask, (long)(draw >> 8 & 63), SEEK_SET); break;
  case 4: ask_twins(RPC_UNGETC, mask & -mask, draw >> 8 & 7 ? 'u' : EOF, 0); /* Fall through. */
  case 5: read_twins(RPC_READ_FROM_STREAM, seed, mask); break;
  case 6: read_twins(RPC_READ_FGETS, seed, mask); break;
  case 7: ask_twins(RPC_FEOF, mask, 0, 0), ask_twins(RPC_FERROR, mask, 0, 0); break;
  case 8: ask_twins(RPC_CLEARERR, mask, 0, 0); break;
  default: ask_twins(RPC_FTELL, mask, 0, 0);
  }
}

/* The device opens one stream and the program the other, and each side uses and closes both. */
static void drawn_calls(void) {
  handles[0] = device_open("first", "w+e");
  handles[1] = (uintptr_t)fopen("second", "w+");
  twins[0] = tmpfile(), twins[1] = tmpfile();
  CHECK(handles[0] && fcntl(fileno((FILE *)handles[0]), F_GETFD) == FD_CLOEXEC);
  for (int index = 0; index < 2; index++)
    for (int line = 0; line < 30; line++)
      fputs("by the program\n", (FILE *)handles[index]), fputs("by the program\n", twins[index]);
  for (int index = 0; index < 2; index++) rewind((FILE *)handles[index]), rewind(twins[index]);
  for (uint64_t seed = 0; seed < 150; seed++) {
    one_drawn_call(seed);
    for (int index = 0; index < 2; index++)
      CHECK(ftell((FILE *)handles[index]) == ftell(twins[index]));
  }
  printf("at %ld and %ld\n", ftell((FILE *)handles[0]), ftell((FILE *)handles[1]));
  CHECK(fclose((FILE *)handles[0]) == 0 && device_ask(RPC_CLOSE_FILE, handles[1]) == 0);
}

static uint64_t device_remove(const char *path) {
  struct port *port = open_alone(RPC_REMOVE);
  send_bytes(port, path, strlen(path) + 1);
  return finish(port);
}

static void failures_and_odd_files(void) {
  char memory[16] = "";
  FILE *in_memory = fmemopen(memory, sizeof memory, "w");
  CHECK(device_write(RPC_WRITE_TO_STREAM, (uintptr_t)in_memory, "held") == 4 && !memory[0]);
  CHECK(device_ask(RPC_FFLUSH, 0) == 0 && !strcmp(memory, "held") && !fclose(in_memory));

  CHECK(!device_open("missing", "r") && !device_open("first", "wx") && !device_open("first", "?"));
  uint64_t reader = device_open("first", "r"), full = device_open("/dev/full", "w");
  CHECK(device_write(RPC_WRITE_TO_STREAM, reader, "x") == 0 && device_ask(RPC_FERROR, reader) == 1);
  device_ask(RPC_CLEARERR, reader);
  CHECK(!ferror((FILE *)reader) && device_ask(RPC_CLOSE_FILE, reader) == 0);
  CHECK(device_write(RPC_WRITE_TO_STREAM, full, "x") == 1);
  CHECK(device_ask(RPC_CLOSE_FILE, full) == (uint64_t)EOF);
}

/* Paths start wherever the program is now, and may lead out of it. */
static void paths(void) {
  char folder[] = "folderXXXXXX";
  CHECK(mkdtemp(folder) && !chdir(folder));
  CHECK(device_remove("first") == (uint64_t)-1 && device_remove("../first") == 0);
  CHECK(!chdir("..") && access("first", F_OK) && device_remove(folder) == 0);
}

void files(void) {
  serve(drawn_calls);
  serve(failures_and_odd_files);
  serve(paths);
}
