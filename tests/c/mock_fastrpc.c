/* A mock of libcdsprpc.so or libadsprpc.so, to be linked with mock_skel.c and mock_dispatch.c.
 *
 * The first handle opens a session, which is one DSP process. A session outlasts that process's
 * death. It ends when its last domains handle is closed, on request, or when this library is unloaded.
 *
 *   MOCK_OLD_FASTRPC   1: as on a Pixel 4, no request closes a session, and a bad handle gives 44.
 *                      Otherwise a call on a bad handle gives 0, and no result
 *   MOCK_OPEN_STATUS   no handle can be opened, and this is the status
 *   MOCK_SIGNED_ONLY   1: an unsigned process loads no skel
 *   MOCK_GENERATION    what the DSP says that it is, such as 0x8c66
 *   MOCK_NO_RPCMEM     1: every allocation fails
 */
#include "mock.h"

#include <sys/mman.h>
#include <unistd.h>

enum { MOST_BLOCKS = 64 };
enum { ALREADY_OPEN = 5, INVALID_HANDLE = 44, UNSUPPORTED = 108 };
enum { REQUEST_UNSIGNED = 2, REQUEST_CLOSE = 7 };
#define UNABLE_TO_LOAD ((int)0x80000406)
/* A handle is an address, so each session may give out the same ones. */
#define FIRST_HANDLE UINT64_C(0x1234567800000000)

/* A memfd stands for each dma-buf. */
static struct { unsigned char *start; int size, descriptor; } blocks[MOST_BLOCKS];
static struct { unsigned char *start, *on_dsp; int size; } imports[MOST_BLOCKS];
static bool has_session, wants_unsigned;
static unsigned handles_given, handles_open;

static bool is_old(void) { return setting("MOCK_OLD_FASTRPC", 0); }

__attribute__((destructor)) static void end_session(void) {
    if (!has_session) return;
    note("end session");
    mock_process_end();
    has_session = false;
    handles_given = handles_open = 0;
}

static bool is_loaded(const char *name) {
    void *library = dlopen(name, RTLD_NOW | RTLD_NOLOAD);
    return library && dlclose(library) == 0;
}

static int open_handle(int version, uint64_t *handle) {
    if (!is_old() && is_loaded("libadsprpc.so") && is_loaded("libcdsprpc.so")) exit(EXIT_FAILURE);
    if (!has_session) {
        note(wants_unsigned ? "unsigned session" : "signed session");
        has_session = true;
        mock_process_start(version);
    }
    int status = setting("MOCK_OPEN_STATUS", 0);
    if (status == 0) status = mock_process_death();
    if (wants_unsigned && setting("MOCK_SIGNED_ONLY", 0)) status = UNABLE_TO_LOAD;
    if (status != 0) return status;
    *handle = FIRST_HANDLE + handles_given++;
    handles_open++;
    return 0;
}

static const Skel *reach(uint64_t handle, int *status) {
    if (handle - FIRST_HANDLE >= handles_given) {
        *status = is_old() ? INVALID_HANDLE : 0;
        return NULL;
    }
    *status = mock_process_death();
    return *status ? NULL : &mock_skel;
}

static int close_handle(uint64_t handle) {
    if (handle - FIRST_HANDLE < handles_given && --handles_open == 0) end_session();
    return 0;
}

/* From the start of the dma-buf, and for writing if its descriptor allows that. */
static unsigned char *map(int descriptor, int size) {
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (start == MAP_FAILED) start = mmap(NULL, size, PROT_READ, MAP_SHARED, descriptor, 0);
    if (start == MAP_FAILED) abort();
    return start;
}

static void *allocate(int size) {
    for (int i = 0; i < MOST_BLOCKS && !setting("MOCK_NO_RPCMEM", 0); i++) {
        if (blocks[i].start) continue;
        blocks[i].size = size;
        blocks[i].descriptor = memfd_create("rpcmem", MFD_CLOEXEC);
        if (ftruncate(blocks[i].descriptor, size) != 0) abort();
        return blocks[i].start = map(blocks[i].descriptor, size);
    }
    return NULL;
}

static void release(void *start) {
    for (int i = 0; i < MOST_BLOCKS; i++) {
        if (blocks[i].start != start) continue;
        munmap(start, blocks[i].size);
        close(blocks[i].descriptor);
        blocks[i].start = NULL;
        return;
    }
    note("ERROR rpcmem_free of other memory");
}

static bool is_clean(void) {
    for (int i = 0; i < MOST_BLOCKS; i++) {
        if (blocks[i].start || imports[i].start) return false;
    }
    return mock_process_is_clean();
}

const FastRpc mock_fastrpc = {open_handle, close_handle, reach, is_clean, allocate, release};

bool mock_is_shared(const unsigned char *start, int size) {
    for (int i = 0; i < MOST_BLOCKS; i++) {
        const unsigned char *block = blocks[i].start;
        if (block && start >= block && start + size <= block + blocks[i].size) return true;
    }
    return false;
}

/* Looks for a skel as FastRPC does, in each listed folder and first in the DSP's folder there. */
static int open_skel(const char *name, uint64_t *handle) {
    const char *listed = getenv("ADSP_LIBRARY_PATH");
    char *folders = strdup(listed ? listed : ""), *rest = folders, path[4096];
    FILE *file = NULL;
    for (const char *folder; !file && (folder = strsep(&rest, ";"));) {
        for (int is_nested = !is_old(); !file && is_nested >= 0; is_nested--) {
            snprintf(path, sizeof path, "%s/%s%s", folder, is_nested ? "cdsp/" : "", name);
            file = fopen(path, "rb");
        }
    }
    free(folders);
    int version;
    bool is_skel = file && mock_skel_load(file, &version);
    if (file) fclose(file);
    return is_skel ? open_handle(version, handle) : UNABLE_TO_LOAD;
}

int remote_handle64_open(const char *uri, uint64_t *handle) {
    note("open %s", uri);
    char name[256];
    int end = 0;
    sscanf(uri, "file:///%255[^?]?hexagon_nn_domains_skel_handle_invoke&_modver=1.0&_dom=%n", name, &end);
    REQUIRE(end > 0);
    return open_skel(name, handle);
}

int remote_handle_open(const char *interface, uint32_t *handle) {
    note("open %s", interface);
    REQUIRE(strcmp(interface, "hexagon_nn") == 0);
    uint64_t wide = BAD_HANDLE;
    int status = open_skel("libhexagon_nn_skel.so", &wide);
    *handle = wide;
    return status;
}

int remote_handle64_invoke(uint64_t handle, uint32_t scalars, RemoteBuffer *buffers) {
    int status;
    return reach(handle, &status) ? mock_dispatch(true, scalars, buffers) : status;
}

int remote_handle_invoke(uint32_t handle, uint32_t scalars, RemoteBuffer *buffers) {
    int status;
    return reach(FIRST_HANDLE + handle, &status) ? mock_dispatch(false, scalars, buffers) : status;
}

static void note_close(void) { note(is_clean() ? "close" : "ERROR a close before all is given back"); }

int remote_handle64_close(uint64_t handle) {
    note_close();
    return close_handle(handle);
}

/* This leaves the session open. */
int remote_handle_close(uint32_t handle) {
    note_close();
    if (handle < handles_given) handles_open--;
    return 0;
}

void *rpcmem_alloc(int heap, uint32_t flags, int size) {
    if (heap != 25 || flags != 1) note("ERROR rpcmem_alloc(%d, %u)", heap, flags);
    return allocate(size);
}

void rpcmem_free(void *start) { release(start); }

int rpcmem_to_fd(void *start) {
    for (int i = 0; i < MOST_BLOCKS; i++) {
        if (blocks[i].start == start) return blocks[i].descriptor;
    }
    return -1;
}

/* As in the kernel, the DSP gets the dma-buf's own pages, at a pointer's offset in its mapping. */
void remote_register_buf(void *start, int size, int descriptor) {
    for (int i = 0; i < MOST_BLOCKS; i++) {
        if (descriptor != -1 && !imports[i].start) {
            imports[i].start = start, imports[i].size = size, imports[i].on_dsp = map(descriptor, size);
            return;
        }
        if (descriptor == -1 && imports[i].start == start && imports[i].size == size) {
            if (msync(start, size, MS_ASYNC) != 0) note("ERROR a registered range is not mapped");
            munmap(imports[i].on_dsp, size);
            imports[i].start = NULL;
            return;
        }
    }
    note("ERROR remote_register_buf of %d bytes with %d", size, descriptor);
}

unsigned char *mock_imported(const unsigned char *start, int size) {
    for (int i = 0; i < MOST_BLOCKS; i++) {
        const unsigned char *first = imports[i].start;
        if (first && start >= first && start + size <= first + imports[i].size) {
            return imports[i].on_dsp + (start - first);
        }
    }
    return NULL;
}

int remote_session_control(uint32_t request, int *words, uint32_t size) {
    if (request == REQUEST_UNSIGNED) {
        REQUIRE(size == 8);
        note("request %s %d", words[1] ? "unsigned" : "signed", words[0]);
        if (has_session && wants_unsigned != (words[1] != 0)) return ALREADY_OPEN;
        wants_unsigned = words[1];
        return 0;
    }
    if (is_old()) return UNSUPPORTED;
    REQUIRE(request == REQUEST_CLOSE && size == 4);
    note("request close %d", words[0]);
    end_session();
    return 0;
}

int remote_handle_control(uint32_t request, uint32_t *words, uint32_t size) {
    REQUIRE(request == 2 && size == 12 && words[1] == 6);
    words[2] = setting("MOCK_GENERATION", 0x8c66);
    return 0;
}
