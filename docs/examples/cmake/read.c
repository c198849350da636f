// Reads a file into device memory through cuFile.
#include <cuda_runtime.h>
#include <cufile.h>
#include <stdio.h>
#include <string.h>

int main(void) {
  static const char greeting[] = "hello";
  FILE *file = tmpfile();
  if (!file || fwrite(greeting, sizeof greeting, 1, file) != 1 || fflush(file) != 0) return 1;

  CUfileDescr_t description = {.type = CU_FILE_HANDLE_TYPE_OPAQUE_FD, .handle.fd = fileno(file)};
  CUfileHandle_t handle;
  void *device;
  if (cuFileHandleRegister(&handle, &description).err != CU_FILE_SUCCESS) return 1;
  if (cudaMalloc(&device, sizeof greeting) != cudaSuccess) return 1;

  // A read may be short.
  for (size_t done = 0; done < sizeof greeting;) {
    ssize_t count = cuFileRead(handle, device, sizeof greeting - done, done, done);
    if (count <= 0) return 1;
    done += count;
  }

  char text[sizeof greeting];
  if (cudaMemcpy(text, device, sizeof text, cudaMemcpyDeviceToHost) != cudaSuccess) return 1;
  cuFileHandleDeregister(handle);
  cudaFree(device);
  printf("read: %.*s\n", (int)sizeof text, text);
  return memcmp(text, greeting, sizeof text) != 0;
}
