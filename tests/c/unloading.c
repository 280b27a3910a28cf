/* A thread uses the library that the argument names, closes it, and ends. On Android that end calls
 * into the library, to destroy its thread-locals, so the library must stay loaded. */
#include <dlfcn.h>
#include <pthread.h>

#include "expect.h"

static void* use_and_close(void* path) {
    void* library = dlopen(path, RTLD_NOW);
    ASSERT(library);
    const char* (*last_error)(void) = dlsym(library, "hexbridge_last_error");
    int (*init)(int*) = dlsym(library, "hexagon_nn_init");
    int graph;
    ASSERT(last_error ? last_error() != NULL : init(&graph) == 0);
    OK(dlclose(library));
    return NULL;
}

int main(int argc, char** argv) {
    ASSERT(argc == 2);
    pthread_t thread;
    OK(pthread_create(&thread, NULL, use_and_close, argv[1]));
    OK(pthread_join(thread, NULL));
    /* glibc would unload it at a later dlclose. */
    OK(dlclose(dlopen(argv[1], RTLD_NOW)));
    ASSERT(dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD));
    return 0;
}
