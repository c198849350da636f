/* Opens the libraries that its arguments name, and reads a file through the last. */
#include "check.h"
#include <cufile.h>
#include <dlfcn.h>

#define FIND(library, name) ((__typeof__(name) *)dlsym(library, #name))

int main(int argc, char **argv) {
    void *library = NULL, *memory = calloc(1, 100);
    CUfileHandle_t file;
    for (int i = 1; i < argc; i++) {
        CHECK((library = dlopen(argv[i], RTLD_NOW)));
        CUresult (*allocate)(void **, size_t) = dlsym(library, "cudaMalloc");
        if (allocate) OK(allocate(&memory, 100));
    }
    if (getenv("WANTED") && !dlsym(library, getenv("WANTED"))) {
        fprintf(stderr, "%s\n", dlerror());
        if (!getenv("OPTIONAL")) abort();
    }
    make_file("input", 100);
    CUfileDescr_t description = {CU_FILE_HANDLE_TYPE_OPAQUE_FD, {open_direct("input")}, NULL};
    DONE(FIND(library, cuFileHandleRegister)(&file, &description));
    CHECK(FIND(library, cuFileRead)(file, memory, 100, 0, 0) == 100 && has_pattern(memory, 100, 0));
    /* Only a library that knows the allocation can tell that this overruns it. */
    printf("%d\n", FIND(library, cuFileBufRegister)(memory, 101, 0).err);
    return 0;
}
