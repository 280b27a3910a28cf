/* A mock of the DSP's side: one process at a time, on the simulator, with its own numbers for ops
 * and graphs. The simulator outlives the processes, so its faults count the calls of them all.
 *
 *   MOCK_SIMULATOR     the simulator's library
 *   MOCK_VERSION       the skel's version, if it is not the host library's
 *   MOCK_INIT_STATUS   the status of every init
 *   MOCK_NEXT_PREPARE  the status of the next prepare: -1 for a refusal, or one of FastRPC's
 *   MOCK_DEATH_STATUS  what calls give after a death, in place of the simulator's status
 *   MOCK_LACKS         the name of an op that the runtime does not have, or * for all
 *   MOCK_SPOILS        the name of an op with which a graph gives wrong results
 *   MOCK_IMPORT_STATUS the status of an execution with a registered dma-buf, as if none could be mapped
 *   MOCK_COUNTS_COPIES 1: each execution notes its bytes that are in no such dma-buf
 */
#include "mock.h"

enum { OP_COUNT = 434, OP_SHIFT = 57, NAME_ROOM = 64, MOST_GRAPHS = 64, DIED = 39, RESTARTED = 104 };

typedef struct {
    int id, simulated;
    bool is_spoiled, is_refused;
} Graph;

static void *simulator;
static struct Process {
    int version, death, last_id;
    bool is_configured, is_locked, has_vote;
    Graph graphs[MOST_GRAPHS];
} process;

#define SIMULATE(name, ...) \
    watch(((__typeof__(hexagon_nn_##name) *)dlsym(simulator, "hexagon_nn_" #name))(__VA_ARGS__))

#define FIND(graph, id)        \
    Graph *graph = find(id);   \
    REQUIRE(id != 0 && graph)

static int watch(int status) {
    if (status != DIED && status != RESTARTED) return status;
    note("lost");
    process = (struct Process){.death = setting("MOCK_DEATH_STATUS", status)};
    return process.death;
}

static Graph *find(int id) {
    for (int i = 0; i < MOST_GRAPHS; i++) {
        if (process.graphs[i].id == id) return &process.graphs[i];
    }
    return NULL;
}

void mock_process_start(int version) {
    simulator = dlopen(getenv("MOCK_SIMULATOR"), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!simulator) abort();
    process.version = setting("MOCK_VERSION", version);
    /* This brings a dead simulator back. */
    SIMULATE(config);
}

void mock_process_end(void) {
    for (int i = 0; i < MOST_GRAPHS; i++) {
        if (process.graphs[i].id) SIMULATE(teardown, process.graphs[i].simulated);
    }
    process = (struct Process){0};
}

bool mock_process_is_clean(void) {
    for (int i = 0; i < MOST_GRAPHS; i++) {
        if (process.graphs[i].id) return false;
    }
    return !process.has_vote;
}

int mock_process_death(void) { return process.death; }

static bool is_named(const char *name, const char *variable) {
    const char *wanted = getenv(variable);
    return wanted && (strcmp(wanted, name) == 0 || strcmp(wanted, "*") == 0);
}

static unsigned simulated_op(unsigned op) { return (op + OP_SHIFT) % OP_COUNT; }
static unsigned own_op(unsigned op) { return (op + OP_COUNT - OP_SHIFT) % OP_COUNT; }

static int config(void) {
    note("config");
    process.is_configured = true;
    return SIMULATE(config);
}

static int version(int *version) {
    note("version");
    int status = SIMULATE(version, version);
    *version = process.version;
    return status;
}

static int set_powersave_level(unsigned level) {
    int status = SIMULATE(set_powersave_level, level);
    if (status == 0) process.has_vote = level != NO_VOTE;
    return status;
}

static int op_id_to_name(unsigned op, char *name, int len) {
    if (op >= OP_COUNT) return -1;
    int status = SIMULATE(op_id_to_name, simulated_op(op), name, len);
    if (status == 0 && is_named(name, "MOCK_LACKS")) name[0] = '_';
    return status;
}

static int op_name_to_id(const char *name, unsigned *op) {
    if (is_named(name, "MOCK_LACKS")) return -1;
    int status = SIMULATE(op_name_to_id, name, op);
    *op = own_op(*op);
    return status;
}

static int init(int *id) {
    Graph *graph = find(0);
    REQUIRE(process.is_configured && graph);
    note("init");
    int status = setting("MOCK_INIT_STATUS", 0), simulated;
    if (status == 0) status = SIMULATE(init, &simulated);
    if (status != 0) return status;
    int address = (int)(0xE0000000u + 0x400u * (graph - process.graphs));
    *id = process.version <= LAST_WITH_ADDRESSES ? address : ++process.last_id;
    *graph = (Graph){.id = *id, .simulated = simulated};
    return 0;
}

static int set_debug_level(int id, int level) {
    FIND(graph, id);
    note("set_debug_level");
    return SIMULATE(set_debug_level, graph->simulated, level);
}

static int append_const_node(int id, unsigned node, unsigned b, unsigned h, unsigned w, unsigned d,
                             const unsigned char *data, int len) {
    FIND(graph, id);
    return SIMULATE(append_const_node, graph->simulated, node, b, h, w, d, data, len);
}

static int append_node(int id, unsigned node, unsigned op, hexagon_nn_padding_type padding,
                       const hexagon_nn_input *inputs, int input_count,
                       const hexagon_nn_output *outputs, int output_count) {
    FIND(graph, id);
    REQUIRE(op < OP_COUNT);
    char name[NAME_ROOM] = "";
    op = simulated_op(op);
    if (getenv("MOCK_SPOILS") || getenv("MOCK_LACKS")) SIMULATE(op_id_to_name, op, name, NAME_ROOM);
    REQUIRE(!is_named(name, "MOCK_LACKS"));
    graph->is_spoiled |= is_named(name, "MOCK_SPOILS");
    return SIMULATE(append_node, graph->simulated, node, op, padding, inputs, input_count, outputs,
                    output_count);
}

static int prepare(int id) {
    FIND(graph, id);
    /* A real one would hang. */
    REQUIRE(!process.is_locked);
    note("prepare");
    int status = setting("MOCK_NEXT_PREPARE", 0);
    unsetenv("MOCK_NEXT_PREPARE");
    graph->is_refused = status == -1;
    if (status == 0) status = SIMULATE(prepare, graph->simulated);
    process.is_locked = status == -1 && process.version > LAST_WITH_ADDRESSES;
    return status;
}

static int execute_new(int id, const hexagon_nn_tensordef *inputs, int input_count,
                       hexagon_nn_tensordef *outputs, int output_count) {
    FIND(graph, id);
    REQUIRE(!process.is_locked);
    /* The tensors as the DSP sees them. */
    hexagon_nn_tensordef seen[input_count + output_count + 1], *seen_outputs = seen + input_count;
    bool is_shared = true;
    for (int i = 0; i < input_count + output_count; i++) {
        seen[i] = i < input_count ? inputs[i] : outputs[i - input_count];
        unsigned char *imported = mock_imported(seen[i].data, seen[i].dataLen);
        int refusal = imported ? setting("MOCK_IMPORT_STATUS", 0) : 0;
        if (refusal) return note("import refused"), refusal;
        is_shared &= imported || mock_is_shared(seen[i].data, seen[i].dataLen);
        if (imported) seen[i].data = imported;
    }
    if (input_count == 1) {
        uintptr_t start = (uintptr_t)inputs->data, last = start + inputs->dataLen - 1;
        REQUIRE(start % 128 == 0 && last / 4096 == (last + 256) / 4096);
    }
    note(is_shared ? "execute shared" : "execute");
    int status = SIMULATE(execute_new, graph->simulated, seen, input_count, seen_outputs, output_count);
    int copied = 0;
    for (int i = 0; i < input_count; i++) {
        if (seen[i].data == inputs[i].data) copied += inputs[i].data_valid_len;
    }
    for (int i = 0; i < output_count; i++) {
        if (seen_outputs[i].data == outputs[i].data) copied += seen_outputs[i].data_valid_len;
        seen_outputs[i].data = outputs[i].data;
        outputs[i] = seen_outputs[i];
    }
    if (setting("MOCK_COUNTS_COPIES", 0)) note("copied %d", copied);
    if (status == 0 && graph->is_spoiled) outputs->data[outputs->data_valid_len - 1] ^= 0x40;
    return status;
}

static int teardown(int id) {
    FIND(graph, id);
    note("teardown");
    int status = SIMULATE(teardown, graph->simulated);
    if (status == 0) graph->id = 0;
    return status;
}

static int getlog(int id, unsigned char *buffer, int len) {
    FIND(graph, id);
    if (graph->is_refused) return snprintf((char *)buffer, len, "refused on request"), 0;
    return SIMULATE(getlog, graph->simulated, buffer, len);
}

static int get_perfinfo(int id, hexagon_nn_perfinfo *entries, int capacity, unsigned *count) {
    FIND(graph, id);
    int status = SIMULATE(get_perfinfo, graph->simulated, entries, capacity, count);
    /* Every node takes the same known time. */
    for (unsigned i = 0; status == 0 && i < *count && i < (unsigned)capacity; i++) {
        entries[i].counter_lo = 1000000;
        entries[i].counter_hi = 0;
    }
    return status;
}

static int reset_perfinfo(int id, unsigned event) {
    FIND(graph, id);
    return SIMULATE(reset_perfinfo, graph->simulated, event);
}

static int last_execution_cycles(int id, unsigned *low, unsigned *high) {
    FIND(graph, id);
    return SIMULATE(last_execution_cycles, graph->simulated, low, high);
}

static int get_nodetype(int id, unsigned node, unsigned *op) {
    FIND(graph, id);
    int status = SIMULATE(get_nodetype, graph->simulated, node, op);
    *op = own_op(*op);
    return status;
}

#define ENTRY(name) name,
const Skel mock_skel = {SKEL_FUNCTIONS(ENTRY)};
