/* What the mocks share. A host library (mock_vendor.c) reaches the DSP's side (mock_skel.c) through
 * FastRPC (mock_fastrpc.c). Without one, calls come packed, and mock_dispatch.c unpacks them.
 * Each mock writes what happens to it, a line at a time, to the file in MOCK_JOURNAL, and answers
 * a call out of order with -1 and a line that starts with ERROR.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hexagon_nn.h"

#define SKEL_FUNCTIONS(X)                                                                     \
    X(config) X(version) X(set_powersave_level) X(op_id_to_name) X(op_name_to_id) X(init)     \
    X(set_debug_level) X(append_const_node) X(append_node) X(prepare) X(execute_new)          \
    X(teardown) X(getlog) X(get_perfinfo) X(reset_perfinfo) X(last_execution_cycles)          \
    X(get_nodetype)

/* The functions on the DSP. */
typedef struct {
#define MEMBER(name) __typeof__(hexagon_nn_##name) *name;
    SKEL_FUNCTIONS(MEMBER)
} Skel;

/* Stands for remote_handle_open, remote_handle_invoke and their kin, without packing any call. */
typedef struct {
    /* `version` is that of the skel which the library was released with. */
    int (*open)(int version, uint64_t *handle);
    int (*close)(uint64_t handle);
    /* The skel behind a handle; or null, and what FastRPC answers in its place. */
    const Skel *(*reach)(uint64_t handle, int *status);
    /* Whether no graph, vote or shared block is left. */
    bool (*is_clean)(void);
    void *(*allocate)(int size);
    void (*release)(void *start);
} FastRpc;

extern const FastRpc mock_fastrpc;

/* For FastRPC, from the skel. */
extern const Skel mock_skel;
void mock_process_start(int version);
void mock_process_end(void);
bool mock_process_is_clean(void);
/* What every call returns once the process has died, or 0. */
int mock_process_death(void);

/* For FastRPC, from the dispatcher. A buffer is the only kind of remote_arg in use. */
typedef struct { void *start; size_t len; } RemoteBuffer;
bool mock_skel_load(FILE *file, int *version);
int mock_dispatch(bool is_domains, uint32_t scalars, RemoteBuffer *buffers);

/* For the skel, from FastRPC. */
bool mock_is_shared(const unsigned char *start, int size);
/* The DSP's own view of a range within a registered dma-buf, or null. */
unsigned char *mock_imported(const unsigned char *start, int size);

/* Up to this version a graph's id is its address, and a failed prepare keeps no lock. */
enum { LAST_WITH_ADDRESSES = 0x20600 };

#define BAD_HANDLE UINT64_MAX
#define NO_VOTE 0x7FFFFFFF

#define REQUIRE(condition) \
    if (!(condition)) return note("ERROR %s needs %s", __func__, #condition), -1

static inline void note(const char *format, ...) {
    const char *path = getenv("MOCK_JOURNAL");
    FILE *file = path ? fopen(path, "a") : NULL;
    if (!file) return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fputc('\n', file);
    fclose(file);
}

/* The number in an environment variable. */
static inline int setting(const char *name, int otherwise) {
    const char *text = getenv(name);
    return text ? (int)strtoll(text, NULL, 0) : otherwise;
}
