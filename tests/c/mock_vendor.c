/* A mock of a vendor's host library. It exports only symbols that the real one has.
 *
 *   -DDOMAINS   a vendor image's stub, whose caller opens and closes handles
 *   -DPLAIN     Qualcomm's wrapper
 *   -DTFLITE    that wrapper, with FastRPC loaded by name and never unloaded
 *   -DAOSP      AOSP's controller
 *   -DMACE=N    MACE's controller: N is 10 to 13 for the releases 0.10 to 0.13, and 100 for 1.0
 *
 * All but the first open one handle, at their first call, and keep it until they are unloaded.
 *
 *   MOCK_UNLISTED      1: TFLite's library does not support the chip
 *   MOCK_FASTRPC       the library that TFLite's loads, if that is not libcdsprpc.so
 */
#include "mock.h"

#if defined(AOSP)
#define EXPORT(name, ...) int hexagon_nn_controller_##name(__VA_ARGS__)
#elif defined(DOMAINS)
#define EXPORT(name, ...) int hexagon_nn_domains_##name(uint64_t handle, ##__VA_ARGS__)
#else
#define EXPORT(name, ...) int hexagon_nn_##name(__VA_ARGS__)
#endif

#if defined(AOSP)
enum { VERSION = 92 };
#elif defined(DOMAINS)
enum { VERSION = 0x20E02 };
#elif defined(TFLITE)
enum { VERSION = 0x21A01 };
#elif defined(MACE)
enum { VERSION = MACE == 10 ? 0x20500 : MACE == 11 ? 0x20600 : MACE == 12 ? 0x20F00 : 0x21401 };
#else
enum { VERSION = 0x21401 };
#endif

/* A stub copies numbers out of its own stack, whether or not FastRPC has written them. */
enum { GARBAGE = 0x5A5A };

static const FastRpc *fastrpc(void) {
#if defined(TFLITE)
    static const FastRpc *loaded;
    if (!loaded) {
        const char *name = getenv("MOCK_FASTRPC") ? getenv("MOCK_FASTRPC") : "libcdsprpc.so";
        loaded = dlsym(dlopen(name, RTLD_LAZY | RTLD_LOCAL), "mock_fastrpc");
        printf("loaded %s\n", name);
    }
    return loaded;
#else
    return &mock_fastrpc;
#endif
}

#if !defined(DOMAINS)
static uint64_t handle = BAD_HANDLE;
#endif

/* Whether the call may go on. The wrapper stops if it has no handle, and a bare stub does not. */
static bool open_once(void) {
#if !defined(DOMAINS)
    if (handle == BAD_HANDLE) fastrpc()->open(VERSION, &handle);
#endif
#if defined(TFLITE) || defined(PLAIN)
    return handle != BAD_HANDLE;
#else
    return true;
#endif
}

#define REMOTE(name, ...)                                                              \
    ({                                                                                 \
        int status_ = -1;                                                              \
        const Skel *skel_ = open_once() ? fastrpc()->reach(handle, &status_) : NULL;   \
        skel_ ? skel_->name(__VA_ARGS__) : status_;                                    \
    })

static bool is_started, is_configured, has_debug_level;

__attribute__((constructor)) static void load(void) { note("load"); }

static inline int start(const char *function) {
    REQUIRE(!is_started);
    note(function);
    is_started = true;
    return 0;
}

static inline int stop(const char *function) {
    REQUIRE(is_started && fastrpc()->is_clean());
    note(function);
    is_started = false;
    return 0;
}

#if defined(AOSP)
EXPORT(boost, int bus_usage) {
    REQUIRE(is_configured && bus_usage == 100);
    return start("boost");
}

EXPORT(slow, void) { return stop("slow"); }
#endif

#if defined(TFLITE)
void hexagon_nn_global_init(void) {
    if (!getenv("ADSP_LIBRARY_PATH")) note("ERROR global_init needs ADSP_LIBRARY_PATH");
    fastrpc();
    start("global_init");
}

/* It closes nothing on the DSP. */
void hexagon_nn_global_teardown(void) { stop("global_teardown"); }
bool hexagon_nn_is_device_supported(void) { return !setting("MOCK_UNLISTED", 0); }
int hexagon_nn_hexagon_interface_version(void) { return VERSION; }
#endif

#if defined(MACE)
EXPORT(append_node_list, int graph, const hexagon_nn_op_node *nodes, int count) {
    return note("ERROR append_node_list(%d, %p, %d) only marks the flavour", graph, nodes, count), -1;
}
#endif

#if MACE >= 11
EXPORT(get_nodetype, int graph, unsigned node, unsigned *op) {
    return REMOTE(get_nodetype, graph, node, op);
}
#endif

#if MACE >= 12
/* Whatever MACE's header says, the skel takes any `dcvs` but 0 as leave to lower the clock. */
EXPORT(set_clocks, hexagon_nn_corner_type corner, hexagon_nn_dcvs_type dcvs, unsigned latency) {
    REQUIRE(corner >= 1 && corner <= 6 && latency <= 1000);
    note("set_clocks %d %s", corner, dcvs ? "saving" : "held");
    return REMOTE(set_powersave_level, 0);
}

EXPORT(remove_clocks, void) {
    note("remove_clocks");
    return REMOTE(set_powersave_level, NO_VOTE);
}
#endif

#if MACE == 13
/* This release has an allocator of its own, which hides FastRPC's and must be started. */
int hexnn_controller_init(void) { return start("controller_init"); }
int hexnn_controller_deinit(void) { return stop("controller_deinit"); }
void rpcmem_free(void *block) { fastrpc()->release(block); }

void *rpcmem_alloc(int heap, uint32_t flags, int size) {
    return is_started && heap == 25 && flags == 1 ? fastrpc()->allocate(size) : NULL;
}
#endif

#if defined(DOMAINS)
int hexagon_nn_domains_open(const char *uri, uint64_t *handle) {
    note("open %s", uri);
    int status = fastrpc()->open(VERSION, handle);
    REQUIRE(!is_started);
    is_started = status == 0;
    return status;
}

int hexagon_nn_domains_close(uint64_t handle) { return stop("close") | fastrpc()->close(handle); }

EXPORT(config) {
#else
EXPORT(config, void) {
#endif
    is_configured = true;
    return REMOTE(config);
}

EXPORT(version, int *version) {
    *version = GARBAGE;
    return REMOTE(version, version);
}

EXPORT(set_powersave_level, unsigned level) {
    note("set_powersave_level %u", level);
    return REMOTE(set_powersave_level, level);
}

EXPORT(op_id_to_name, unsigned op, char *name, int len) {
    return REMOTE(op_id_to_name, op, name, len);
}

#if !defined(TFLITE)
EXPORT(op_name_to_id, const char *name, unsigned *op) {
    *op = GARBAGE;
    return REMOTE(op_name_to_id, name, op);
}

EXPORT(last_execution_cycles, int graph, unsigned *low, unsigned *high) {
    return REMOTE(last_execution_cycles, graph, low, high);
}
#endif

/* Qualcomm's graph wrapper lists each graph that has not been torn down, and refuses to list one
 * twice. It goes by handle and id, and here every new session has the same handle. */
static bool replace_listed(int old, int new) {
#if defined(DOMAINS) || defined(PLAIN)
    static int listed[256];
    for (int i = 0; i < 256; i++) {
        if (new != 0 && listed[i] == new) return false;
    }
    for (int i = 0; i < 256; i++) {
        if (listed[i] == old) return listed[i] = new, true;
    }
#endif
    return (void)old, (void)new, true;
}

EXPORT(init, int *graph) {
    REQUIRE(is_configured);
#if defined(AOSP) || defined(TFLITE)
    REQUIRE(is_started);
    has_debug_level = false;
#else
    has_debug_level = true;
#endif
    *graph = GARBAGE;
    int status = REMOTE(init, graph);
#if defined(TFLITE)
    is_configured = status != 0;
#endif
    return status == 0 && !replace_listed(0, *graph) ? -1 : status;
}

EXPORT(teardown, int graph) {
    int status = REMOTE(teardown, graph);
    if (status == 0) replace_listed(graph, 0);
    return status;
}

EXPORT(set_debug_level, int graph, int level) {
    has_debug_level = true;
    return REMOTE(set_debug_level, graph, level);
}

EXPORT(append_const_node, int graph, unsigned id, unsigned b, unsigned h, unsigned w, unsigned d,
       const unsigned char *data, int len) {
    REQUIRE(has_debug_level);
    return REMOTE(append_const_node, graph, id, b, h, w, d, data, len);
}

EXPORT(append_node, int graph, unsigned id, unsigned op, hexagon_nn_padding_type padding,
       const hexagon_nn_input *inputs, int input_count, const hexagon_nn_output *outputs,
       int output_count) {
    REQUIRE(has_debug_level);
    return REMOTE(append_node, graph, id, op, padding, inputs, input_count, outputs, output_count);
}

EXPORT(prepare, int graph) { return REMOTE(prepare, graph); }

EXPORT(execute_new, int graph, const hexagon_nn_tensordef *inputs, int input_count,
       hexagon_nn_tensordef *outputs, int output_count) {
    return REMOTE(execute_new, graph, inputs, input_count, outputs, output_count);
}

EXPORT(getlog, int graph, unsigned char *buffer, int len) { return REMOTE(getlog, graph, buffer, len); }
EXPORT(reset_perfinfo, int graph, unsigned event) { return REMOTE(reset_perfinfo, graph, event); }

EXPORT(get_perfinfo, int graph, hexagon_nn_perfinfo *entries, int capacity, unsigned *count) {
    int status = REMOTE(get_perfinfo, graph, entries, capacity, count);
#if defined(MACE) && MACE <= 11
    /* An entry has six words here, and FastRPC copies the whole buffer back. */
    uint32_t(*wide)[6] = (uint32_t(*)[6])entries;
    for (int i = capacity - 1; i >= 0 && status == 0; i--) {
        uint32_t narrow[4];
        memcpy(narrow, &entries[i], sizeof narrow);
        memcpy(wide[i], (uint32_t[]){narrow[0], 0, narrow[1], 0, narrow[2], narrow[3]}, sizeof *wide);
    }
#endif
    return status;
}
