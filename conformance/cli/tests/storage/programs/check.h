/* Checks, and files with known contents, in the working folder. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))
/* For the runtime's calls, and for the storage library's. */
#define OK(call) CHECK((call) == 0)
#define DONE(call) CHECK((call).err == 0)

static inline unsigned char pattern(size_t at) {
    return (unsigned)(at + 1) * 2654435761u >> 24;
}

static inline int has_pattern(const unsigned char *bytes, size_t size, size_t file_offset) {
    for (size_t at = 0; at < size; at++)
        if (bytes[at] != pattern(file_offset + at)) return 0;
    return 1;
}

static inline int is_all(const unsigned char *bytes, size_t size, int byte) {
    return size == 0 || (bytes[0] == byte && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static inline void make_file(const char *path, size_t size) {
    FILE *file = fopen(path, "w");
    CHECK(file);
    for (size_t at = 0; at < size; at++) putc_unlocked(pattern(at), file);
    OK(fclose(file));
}

/* Not every file system has O_DIRECT. */
static inline int open_direct(const char *path) {
    int fd = open(path, O_RDWR | O_DIRECT);
    if (fd < 0 && errno == EINVAL) fd = open(path, O_RDWR);
    CHECK(fd >= 0);
    return fd;
}
