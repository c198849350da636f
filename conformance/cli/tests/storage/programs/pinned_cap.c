/* Two threads register buffers that together reach the pinned-memory cap exactly, and then each
 * reads its whole file through each of its buffers. */
#include "helpers.h"
#include <pthread.h>

enum { BUFFERS = 64, BUFFER_BYTES = 64 << 10, STEPS = 4, CAP_KIB = 2 * BUFFERS * BUFFER_BYTES / 1024 };

static pthread_barrier_t barrier;

static void *work(void *path) {
    char *buffers[BUFFERS], *spare = device_memory(4096, 0);
    unsigned char bytes[BUFFER_BYTES];
    OK(cudaSetDevice(0));
    CUfileHandle_t file = registered_file(path, STEPS * BUFFER_BYTES);
    for (int i = 0; i < BUFFERS; i++) {
        buffers[i] = device_memory(BUFFER_BYTES, 0);
        DONE(cuFileBufRegister(buffers[i], BUFFER_BYTES, 0));
    }
    pthread_barrier_wait(&barrier);
    CHECK(cuFileBufRegister(spare, 4096, 0).err == CU_FILE_GPU_MEMORY_PINNING_FAILED);
    for (int step = 0; step < BUFFERS * STEPS; step++) {
        char *buffer = buffers[step / STEPS];
        off_t start = step % STEPS * BUFFER_BYTES;
        for (ssize_t done = 0, moved; done < BUFFER_BYTES; done += moved)
            CHECK((moved = cuFileRead(file, buffer, BUFFER_BYTES - done, start + done, done)) > 0);
        OK(cudaMemcpy(bytes, buffer, BUFFER_BYTES, cudaMemcpyDeviceToHost));
        CHECK(has_pattern(bytes, BUFFER_BYTES, start));
    }
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < BUFFERS; i++) {
        DONE(cuFileBufDeregister(buffers[i]));
        OK(cudaFree(buffers[i]));
    }
    DONE(cuFileBufRegister(spare, 4096, 0));
    return NULL;
}

int main(void) {
    pthread_t threads[2];
    char *paths[2] = {"first", "second"};
    DONE(cuFileDriverSetMaxPinnedMemSize(CAP_KIB));
    OK(pthread_barrier_init(&barrier, NULL, 2));
    for (int i = 0; i < 2; i++) OK(pthread_create(&threads[i], NULL, work, paths[i]));
    for (int i = 0; i < 2; i++) OK(pthread_join(threads[i], NULL));
    CHECK(cuFileUseCount() == 1);
    return 0;
}
