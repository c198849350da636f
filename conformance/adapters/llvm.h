// What the adapters of every LLVM release share.
#ifndef WARPCALL_LLVM_H
#define WARPCALL_LLVM_H

#include "handover.h"

#ifdef __cplusplus
extern "C" {
#endif

// A file that adds handlers to an adapter defines this as their names or numbers.
extern const char warpcall_own_opcodes[] __attribute__((weak));

#ifdef __cplusplus
}
#endif

#define WARPCALL_OPCODES_OF_EVERY_RELEASE                                                         \
  "NOOP EXIT ABORT MALLOC FREE HOST_CALL REMOVE OPEN_FILE CLOSE_FILE READ_FROM_STREAM READ_FGETS " \
  "WRITE_TO_STDOUT WRITE_TO_STDERR WRITE_TO_STREAM WRITE_TO_STDOUT_NEWLINE "                      \
  "FEOF FERROR CLEARERR FSEEK FTELL FFLUSH UNGETC "                                               \
  "PRINTF_TO_STDOUT PRINTF_TO_STDERR PRINTF_TO_STREAM "                                           \
  "PRINTF_TO_STDOUT_PACKED PRINTF_TO_STDERR_PACKED PRINTF_TO_STREAM_PACKED "                      \
  "TEST_INCREMENT TEST_INTERFACE TEST_STREAM"

static inline struct warpcall_case warpcall_begin_llvm(int release, const char *more_opcodes) {
  const char *own = warpcall_own_opcodes ? warpcall_own_opcodes : "";
  size_t room = sizeof WARPCALL_OPCODES_OF_EVERY_RELEASE + strlen(more_opcodes) + strlen(own) + 64;
  char *claims = (char *)malloc(room);
  warpcall_require(claims != NULL, "cannot list the claims");
  snprintf(claims, room, "releases %d\nlanes 1 32 64\nports %s %s %s", release,
           WARPCALL_OPCODES_OF_EVERY_RELEASE, more_opcodes, own);
  struct warpcall_case served = warpcall_begin(claims);
  free(claims);
  return served;
}

// LLVM leaves MALLOC and FREE to a loader. No case's lane touches a block, so the host's will do.
static inline uint64_t warpcall_allocate(uint64_t bytes) { return (uintptr_t)malloc(bytes); }

static inline void warpcall_release(uint64_t address) { free((void *)(uintptr_t)address); }

#endif
