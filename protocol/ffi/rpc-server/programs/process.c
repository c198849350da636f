/* What the device shares with its program: standard streams, signals, functions and its end. */
#include "rig.h"

#include <signal.h>
#include <sys/wait.h>

static void say_device(void) { CHECK(device_write(RPC_WRITE_TO_STDOUT_NEWLINE, 0, "device") == 7); }

static void shares_the_buffer(void) {
  printf("before ");
  serve(say_device);
  printf("after\n");
  CHECK(file_holds("out", ""));
}

static void follows_setvbuf_and_freopen(void) {
  CHECK(freopen("other", "w", stdout) && !setvbuf(stdout, NULL, _IOLBF, 0));
  serve(say_device);
  CHECK(file_holds("other", "device\n") && file_holds("out", ""));
}

/* The bits above a tag are some address on the device. */
static void read_second_line(void) {
  expect_device_line(0x7000 | STDIN_TAG, "!two\n");
  CHECK(device_ask(RPC_FTELL, STDIN_TAG) == 8);
}

static void shares_standard_input(void) {
  char line[16];
  fputs("one\ntwo\nthree\n", stdout), fflush(stdout);
  CHECK(freopen("out", "r", stdin) && fgets(line, sizeof line, stdin) && ungetc('!', stdin));
  serve(read_second_line);
  CHECK(fgets(line, sizeof line, stdin) && !strcmp(line, "three\n"));
}

static void end_with(uint16_t opcode) {
  uint64_t mask = all_lanes > 1 ? all_lanes - 1 : 1;
  rpc_buffer_t packets[64] = {0};
  say_device();
  struct port *port = open_port(device, lanes, opcode, mask);
  send_packets(port, packets);
  recv_packets(port, packets);
  EACH_LANE(lane, mask) packets[lane].data[0] = lane == __builtin_ctzll(mask) ? 0x100000007 : 9;
  send_packets(port, packets);
  close_port(port);
}

static void call_exit(void) { end_with(RPC_EXIT); }

static void call_abort(void) { end_with(RPC_ABORT); }

static void at_exit(void) {
  CHECK(rpc_handle_server(device) == RPC_STATUS_SUCCESS);
  puts("handler");
}

static void exits(void) { atexit(at_exit), serve(call_exit), _exit(1); }

static void aborts(void) { atexit(at_exit), serve(call_abort), _exit(1); }

static void write_in_vain(void) {
  CHECK(device_write(RPC_WRITE_TO_STDOUT, 0, "lost") == 0 && device_ask(RPC_FERROR, STDOUT_TAG));
}

static void writes_to_a_closed_pipe(void) {
  int ends[2];
  CHECK(!pipe(ends) && !close(ends[0]) && dup2(ends[1], 1) == 1);
  setvbuf(stdout, NULL, _IONBF, 0);
  serve(write_in_vain);
}

static pthread_t server_thread;
static uint64_t lanes_called;

static void host_function(void *arguments) {
  uint64_t *words = arguments;
  CHECK(pthread_equal(pthread_self(), server_thread) && (uintptr_t)arguments % 16 == 0);
  CHECK(words[11] == ~words[0] && 1ull << words[0] > lanes_called);
  lanes_called |= 1ull << words[0];
  words[0] = 0;
}

static void call_host(void) {
  uint64_t mask = draw_mask(2), arguments[64][12] = {{0}}, sizes[64];
  struct port *port = open_port(device, lanes, RPC_HOST_CALL, mask);
  rpc_buffer_t packets[64] = {0};
  void *bytes[64];
  EACH_LANE(lane, mask) {
    arguments[lane][0] = lane, arguments[lane][11] = ~(uint64_t)lane;
    bytes[lane] = arguments[lane], sizes[lane] = sizeof *arguments;
    packets[lane].data[0] = (uintptr_t)host_function;
  }
  send_streams(port, bytes, sizes);
  send_packets(port, packets);
  recv_packets(port, packets);
  close_port(port);
  CHECK(lanes_called == mask);
}

static int was_killed_by(int status, int signal) {
  return WIFSIGNALED(status) && WTERMSIG(status) == signal;
}

void process(void) {
  CHECK(in_child(shares_the_buffer) == 0 && file_holds("out", "before device\nafter\n"));
  CHECK(in_child(follows_setvbuf_and_freopen) == 0);
  CHECK(in_child(shares_standard_input) == 0);
  int status = in_child(exits);
  CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 7 && file_holds("out", "device\nhandler\n"));
  CHECK(was_killed_by(in_child(aborts), SIGABRT) && file_holds("out", ""));
  signal(SIGPIPE, SIG_DFL);
  CHECK(was_killed_by(in_child(writes_to_a_closed_pipe), SIGPIPE));
  signal(SIGPIPE, SIG_IGN);
  CHECK(in_child(writes_to_a_closed_pipe) == 0);
  server_thread = pthread_self();
  serve(call_host);
}
