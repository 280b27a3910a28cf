/* A mock of a vendor's host library, on the simulator. Compile it with -DAOSP, -DTFLITE, -DMACE or
 * -DDOMAINS; the last two link to mock_fastrpc.c. It exports only symbols that its flavour has, numbers
 * the ops its own way, and answers a call out of order with -1 and an ERROR line in the journal.
 *
 *   MOCK_SIMULATOR     the simulator's library, read whenever a DSP process is opened
 *   MOCK_OPEN_STATUS   no DSP process can be opened, and this is the status
 *   MOCK_INIT_STATUS   the status of every init
 *   MOCK_VERSION       the skel's version
 *   MOCK_UNLISTED      1: TFLite's library does not support the chip
 *   MOCK_LACKS         the name of an op that the runtime does not have, or * for all
 *   MOCK_SPOILS        the name of an op with which a graph gives wrong results
 */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "hexagon_nn.h"
#include "mock_journal.h"

#if defined(AOSP)
#define EXPORT(name, ...) int hexagon_nn_controller_##name(__VA_ARGS__)
enum { SHIFT = 11, VERSION = 92 };
#elif defined(DOMAINS)
#define EXPORT(name, ...) int hexagon_nn_domains_##name(uint64_t handle, ##__VA_ARGS__)
enum { SHIFT = 57, VERSION = 0x20E02 };
#else
#define EXPORT(name, ...) int hexagon_nn_##name(__VA_ARGS__)
#if defined(TFLITE)
enum { SHIFT = 101, VERSION = 0x21A01 };
#else
enum { SHIFT = 203, VERSION = 0x21401 };
#endif
#endif

enum { OP_COUNT = 434, NAME_ROOM = 64, DIED = 39, RESTARTED = 104 };
#define HANDLE UINT64_C(0x1234567800000000)

static void *simulator, *failed_prepare_in;
static bool is_open, is_configured, has_vote, has_debug_level;
/* What every call returns, until the process is opened again. */
static int dead_status;
static int graph_count, spoiled_graph;

#define REQUIRE(condition) \
    if (!(condition)) return note("ERROR %s needs %s", __func__, #condition), -1

#if defined(DOMAINS)
#define ENTER() REQUIRE(is_open && handle == HANDLE); if (dead_status) return dead_status
#else
#define ENTER() REQUIRE(is_open); if (dead_status) return dead_status
#endif

#define SIMULATE(name, ...) \
    watch(((__typeof__(hexagon_nn_##name) *)dlsym(simulator, "hexagon_nn_" #name))(__VA_ARGS__))

static int watch(int status) {
    if (status == DIED || status == RESTARTED) {
        note("lost");
        dead_status = status;
        graph_count = has_vote = 0;
        failed_prepare_in = NULL;
    }
    return status;
}

static void open_process(void) {
    is_open = true;
    is_configured = false;
    simulator = dlopen(getenv("MOCK_SIMULATOR"), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!simulator) abort();
    dead_status = setting("MOCK_OPEN_STATUS", 0);
    /* This is what brings a dead simulator back. */
    if (!dead_status) SIMULATE(config);
}

#if defined(MACE) || defined(DOMAINS)
int mock_is_shared(const unsigned char *start, int size);
int mock_block_count(void);
#else
static int mock_is_shared(const unsigned char *start, int size) { return (void)start, (void)size, 0; }
static int mock_block_count(void) { return 0; }
#endif

static int close_process(void) {
    REQUIRE(is_open && graph_count == 0 && !has_vote && mock_block_count() == 0);
    is_open = false;
    return 0;
}

static bool is_named(const char *name, const char *variable) {
    const char *wanted = getenv(variable);
    return wanted && (strcmp(wanted, name) == 0 || strcmp(wanted, "*") == 0);
}

static unsigned simulator_op(unsigned op) { return (op + SHIFT) % OP_COUNT; }

static int vote(unsigned level) {
    int status = SIMULATE(set_powersave_level, level);
    if (status == 0) has_vote = level != 0x7FFFFFFF;
    return status;
}

#if defined(AOSP)
static bool is_boosted;

__attribute__((constructor)) static void load(void) {
    note("load");
    open_process();
}

__attribute__((destructor)) static void unload(void) { close_process(); }

EXPORT(boost, int bus_usage) {
    ENTER();
    REQUIRE(is_configured && !is_boosted);
    note("boost %d", bus_usage);
    is_boosted = true;
    return 0;
}

EXPORT(slow, void) {
    ENTER();
    REQUIRE(is_boosted && graph_count == 0);
    note("slow");
    is_boosted = false;
    return 0;
}
#elif defined(TFLITE)
void hexagon_nn_global_init(void) {
    note(is_open || !getenv("ADSP_LIBRARY_PATH") ? "ERROR global_init" : "global_init");
    open_process();
}

void hexagon_nn_global_teardown(void) {
    note("global_teardown");
    close_process();
}

bool hexagon_nn_is_device_supported(void) { return !setting("MOCK_UNLISTED", 0); }
int hexagon_nn_hexagon_interface_version(void) { return VERSION; }
#elif defined(MACE)
int hexnn_controller_request_unsigned_pd(void) {
    static bool has_asked;
    REQUIRE(has_asked || !is_open);
    note("request_unsigned_pd");
    has_asked = true;
    return 0;
}

EXPORT(set_clocks, int corner, int dcvs, unsigned latency) {
    ENTER();
    REQUIRE(corner >= 1 && corner <= 6 && dcvs <= 2 && latency <= 1000);
    note("set_clocks %d", corner);
    return vote(0);
}

EXPORT(remove_clocks, void) {
    ENTER();
    note("remove_clocks");
    return vote(0x7FFFFFFF);
}

EXPORT(get_nodetype, int graph, unsigned node, unsigned *op) {
    ENTER();
    int status = SIMULATE(get_nodetype, graph, node, op);
    *op = (*op + OP_COUNT - SHIFT) % OP_COUNT;
    return status;
}

__attribute__((destructor)) static void unload(void) {
    if (is_open) close_process();
}
#else
int hexagon_nn_domains_open(const char *uri, uint64_t *handle) {
    REQUIRE(!is_open);
    note("open %s", uri);
    open_process();
    is_open = !dead_status;
    *handle = HANDLE;
    return dead_status;
}

int hexagon_nn_domains_close(uint64_t handle) {
    REQUIRE(handle == HANDLE);
    note("close");
    return close_process();
}
#endif

#if defined(DOMAINS)
EXPORT(config) {
#else
EXPORT(config, void) {
#endif
#if defined(MACE)
    if (!is_open || dead_status) open_process();
#endif
    ENTER();
    note("config");
    is_configured = true;
    return SIMULATE(config);
}

EXPORT(version, int *version) {
    ENTER();
    note("version");
    int status = SIMULATE(version, version);
    *version = setting("MOCK_VERSION", VERSION);
    return status;
}

#if !defined(MACE)
EXPORT(set_powersave_level, unsigned level) {
    ENTER();
    note("set_powersave_level %u", level);
    return vote(level);
}
#endif

EXPORT(op_id_to_name, unsigned op, char *name, int len) {
    ENTER();
    if (op >= OP_COUNT) return -1;
    int status = SIMULATE(op_id_to_name, simulator_op(op), name, len);
    if (status == 0 && is_named(name, "MOCK_LACKS")) name[0] = '_';
    return status;
}

#if !defined(TFLITE)
EXPORT(op_name_to_id, const char *name, unsigned *op) {
    ENTER();
    if (is_named(name, "MOCK_LACKS")) return -1;
    int status = SIMULATE(op_name_to_id, name, op);
    *op = (*op + OP_COUNT - SHIFT) % OP_COUNT;
    return status;
}

EXPORT(last_execution_cycles, int graph, unsigned *low, unsigned *high) {
    ENTER();
    return SIMULATE(last_execution_cycles, graph, low, high);
}
#endif

EXPORT(init, int *graph) {
    ENTER();
    REQUIRE(is_configured);
#if defined(AOSP)
    REQUIRE(is_boosted);
#endif
    note("init");
    int status = setting("MOCK_INIT_STATUS", 0);
    if (status == 0) status = SIMULATE(init, graph);
    if (status != 0) return status;
    graph_count++;
#if defined(TFLITE)
    is_configured = false;
#endif
#if defined(AOSP) || defined(TFLITE)
    has_debug_level = false;
#else
    has_debug_level = true;
#endif
    return 0;
}

EXPORT(set_debug_level, int graph, int level) {
    ENTER();
    note("set_debug_level");
    has_debug_level = true;
    return SIMULATE(set_debug_level, graph, level);
}

EXPORT(append_const_node, int graph, unsigned id, unsigned b, unsigned h, unsigned w, unsigned d,
       const unsigned char *data, int len) {
    ENTER();
    REQUIRE(has_debug_level);
    return SIMULATE(append_const_node, graph, id, b, h, w, d, data, len);
}

EXPORT(append_node, int graph, unsigned id, unsigned op, hexagon_nn_padding_type padding,
       const hexagon_nn_input *inputs, int input_count, const hexagon_nn_output *outputs,
       int output_count) {
    ENTER();
    REQUIRE(has_debug_level && op < OP_COUNT);
    char name[NAME_ROOM] = "";
    op = simulator_op(op);
    if (getenv("MOCK_SPOILS") || getenv("MOCK_LACKS")) SIMULATE(op_id_to_name, op, name, NAME_ROOM);
    REQUIRE(!is_named(name, "MOCK_LACKS"));
    if (is_named(name, "MOCK_SPOILS")) spoiled_graph = graph;
    return SIMULATE(append_node, graph, id, op, padding, inputs, input_count, outputs, output_count);
}

EXPORT(prepare, int graph) {
    ENTER();
    REQUIRE(failed_prepare_in != simulator);
    note("prepare");
    int status = SIMULATE(prepare, graph);
    if (status == -1) failed_prepare_in = simulator;
    return status;
}

EXPORT(execute_new, int graph, const hexagon_nn_tensordef *inputs, int input_count,
       hexagon_nn_tensordef *outputs, int output_count) {
    ENTER();
    REQUIRE(failed_prepare_in != simulator);
    bool is_shared = true;
    for (int i = 0; i < input_count + output_count; i++) {
        const hexagon_nn_tensordef *tensor = i < input_count ? &inputs[i] : &outputs[i - input_count];
        is_shared &= mock_is_shared(tensor->data, tensor->dataLen);
    }
    if (input_count == 1) {
        uintptr_t start = (uintptr_t)inputs->data, last = start + inputs->dataLen - 1;
        REQUIRE(start % 128 == 0 && last / 4096 == (last + 256) / 4096);
    }
    note(is_shared ? "execute shared" : "execute");
    int status = SIMULATE(execute_new, graph, inputs, input_count, outputs, output_count);
    if (status == 0 && graph == spoiled_graph) outputs->data[outputs->data_valid_len - 1] ^= 0x40;
    return status;
}

EXPORT(teardown, int graph) {
    ENTER();
    note("teardown");
    int status = SIMULATE(teardown, graph);
    REQUIRE(status != -1);
    graph_count -= status == 0;
    return status;
}

EXPORT(getlog, int graph, unsigned char *buffer, int len) {
    ENTER();
    return SIMULATE(getlog, graph, buffer, len);
}

EXPORT(get_perfinfo, int graph, hexagon_nn_perfinfo *entries, int capacity, unsigned *count) {
    ENTER();
    return SIMULATE(get_perfinfo, graph, entries, capacity, count);
}

EXPORT(reset_perfinfo, int graph, unsigned event) {
    ENTER();
    return SIMULATE(reset_perfinfo, graph, event);
}
