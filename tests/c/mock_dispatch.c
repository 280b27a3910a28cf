/* A mock of a skel's generated dispatcher: it unpacks a call of remote_handle_invoke for mock_skel.c.
 *
 * Each method is written from its declaration in hexagon_nn.idl, by the interface compiler's rules.
 * The first buffer in has the `in` numbers and each sequence's length, and the first buffer out has
 * the `rout` numbers. Sequences follow as buffers, in the order of the parameters. A call that has
 * a buffer or a word too many or too few is an error.
 *
 * The mock reads no table. A test skel ends with a line that has its version and its methods.
 */
#include "mock.h"

enum { MOST_METHODS = 64, NAME_ROOM = 32, MOST_TENSORS = 255, EXTENDED_METHOD = 31 };

static struct {
    int version, method_count;
    char methods[MOST_METHODS][NAME_ROOM];
} skel;

bool mock_skel_load(FILE *file, int *version) {
    static const char mark[] = "\nmock skel ";
    for (const char *wanted = mark; *wanted;) {
        int byte = fgetc(file);
        if (byte == EOF) return false;
        wanted = byte == *wanted ? wanted + 1 : mark + (byte == *mark);
    }
    if (fscanf(file, "%i", &skel.version) != 1) return false;
    int count = 0;
    while (count < MOST_METHODS && fscanf(file, "%31s", skel.methods[count]) == 1) count++;
    skel.method_count = count;
    *version = skel.version;
    return true;
}

/* What is left to read of a list of buffers, or of the words in one. */
typedef struct { RemoteBuffer *next, *end; } Buffers;
typedef struct { uint32_t *next, *end; } Words;

static struct {
    Buffers in, out;
    Words words, results;
    bool is_malformed;
} call;

static uint32_t *take(Words *words) {
    static uint32_t spare;
    if (words->next < words->end) return words->next++;
    call.is_malformed = true;
    return &spare;
}

static void *take_buffer(Buffers *buffers, size_t bytes) {
    if (buffers->next < buffers->end && buffers->next->len == bytes) return buffers->next++->start;
    call.is_malformed = true;
    return NULL;
}

static Words take_words(Buffers *buffers, size_t count) {
    uint32_t *start = take_buffer(buffers, 4 * count);
    return (Words){start, start ? start + count : NULL};
}

/* The first buffer is taken when its first word is needed, since a call with no words has none. */
static uint32_t *take_first(Words *words, Buffers *buffers) {
    if (!words->next && buffers->next < buffers->end) *words = take_words(buffers, buffers->next->len / 4);
    return take(words);
}

static uint32_t word(void) { return *take_first(&call.words, &call.in); }
static uint32_t *result(void) { return take_first(&call.results, &call.out); }

static bool is_whole(void) {
    return !call.is_malformed && call.in.next == call.in.end && call.out.next == call.out.end &&
           call.words.next == call.words.end && call.results.next == call.results.end;
}

#define CALL(name, ...)  \
    REQUIRE(is_whole()); \
    return mock_skel.name(__VA_ARGS__)

static int op_name_to_id(void) {
    uint32_t len = word(), *id = result();
    const char *name = take_buffer(&call.in, len);
    REQUIRE(name && len > 0 && name[len - 1] == 0);
    CALL(op_name_to_id, name, id);
}

static int op_id_to_name(void) {
    uint32_t id = word(), len = word();
    char *name = take_buffer(&call.out, len);
    CALL(op_id_to_name, id, name, len);
}

static int append_const_node(void) {
    uint32_t graph = word(), id = word(), b = word(), h = word(), w = word(), d = word(), len = word();
    const unsigned char *data = take_buffer(&call.in, len);
    CALL(append_const_node, graph, id, b, h, w, d, data, len);
}

static int append_node(void) {
    uint32_t graph = word(), id = word(), op = word(), padding = word(), n = word(), m = word();
    const hexagon_nn_input *inputs = take_buffer(&call.in, n * sizeof *inputs);
    const hexagon_nn_output *outputs = take_buffer(&call.in, m * sizeof *outputs);
    CALL(append_node, graph, id, op, padding, inputs, n, outputs, m);
}

static int getlog(void) {
    uint32_t graph = word(), len_in = word(), len_out = word();
    const unsigned char *given = take_buffer(&call.in, len_in);
    unsigned char *log = take_buffer(&call.out, len_out);
    REQUIRE(given && log && len_out >= len_in);
    memmove(log, given, len_in);
    CALL(getlog, graph, log, len_out);
}

static int get_perfinfo(void) {
    uint32_t graph = word(), capacity = word(), *count = result();
    /* Skels of this age have a node's type and an unused word between its id and its counter. */
    size_t width = skel.version <= LAST_WITH_ADDRESSES ? 6 : 4;
    uint32_t *words = take_buffer(&call.out, 4 * width * capacity);
    REQUIRE(is_whole());
    hexagon_nn_perfinfo *entries = (hexagon_nn_perfinfo *)words;
    int status = mock_skel.get_perfinfo(graph, entries, capacity, count);
    for (uint32_t i = status == 0 && width == 6 && *count <= capacity ? *count : 0; i-- > 0;) {
        hexagon_nn_perfinfo entry = entries[i];
        uint32_t wide[] = {entry.node_id, 7, entry.executions, 7, entry.counter_lo, entry.counter_hi};
        memcpy(words + 6 * i, wide, sizeof wide);
    }
    return status;
}

/* A sequence of structures that hold a sequence: their numbers are one buffer, and their own
 * sequences follow it. For `rout`, the lengths come in and the numbers go out. */
static int execute_new(void) {
    static hexagon_nn_tensordef inputs[MOST_TENSORS], outputs[MOST_TENSORS];
    uint32_t graph = word(), n = word(), m = word();
    REQUIRE(n <= MOST_TENSORS && m <= MOST_TENSORS);
    Words given = take_words(&call.in, 7 * n);
    for (hexagon_nn_tensordef *x = inputs; x < inputs + n; x++) {
        x->batches = *take(&given), x->height = *take(&given);
        x->width = *take(&given), x->depth = *take(&given);
        x->dataLen = *take(&given), x->data = take_buffer(&call.in, x->dataLen);
        x->data_valid_len = *take(&given), x->unused = *take(&given);
    }
    Words lengths = take_words(&call.in, m), made = take_words(&call.out, 6 * m);
    for (hexagon_nn_tensordef *y = outputs; y < outputs + m; y++) {
        *y = (hexagon_nn_tensordef){.dataLen = *take(&lengths)};
        y->data = take_buffer(&call.out, y->dataLen);
    }
    REQUIRE(is_whole());
    int status = mock_skel.execute_new(graph, inputs, n, outputs, m);
    for (hexagon_nn_tensordef *y = outputs; status == 0 && y < outputs + m; y++) {
        *take(&made) = y->batches, *take(&made) = y->height;
        *take(&made) = y->width, *take(&made) = y->depth;
        *take(&made) = y->data_valid_len, *take(&made) = y->unused;
    }
    return status;
}

static int config(void) { CALL(config); }

static int version(void) {
    int *version = (int *)result();
    CALL(version, version);
}

static int init(void) {
    int *graph = (int *)result();
    CALL(init, graph);
}

static int set_powersave_level(void) {
    uint32_t level = word();
    note("set_powersave_level %u", level);
    CALL(set_powersave_level, level);
}

static int prepare(void) {
    uint32_t graph = word();
    CALL(prepare, graph);
}

static int teardown(void) {
    uint32_t graph = word();
    CALL(teardown, graph);
}

static int reset_perfinfo(void) {
    uint32_t graph = word(), event = word();
    CALL(reset_perfinfo, graph, event);
}

static int last_execution_cycles(void) {
    uint32_t graph = word(), *low = result(), *high = result();
    CALL(last_execution_cycles, graph, low, high);
}

int mock_dispatch(bool is_domains, uint32_t scalars, RemoteBuffer *buffers) {
    RemoteBuffer *first_out = buffers + (scalars >> 16 & 0xFF);
    memset(&call, 0, sizeof call);
    call.in = (Buffers){buffers, first_out};
    call.out = (Buffers){first_out, first_out + (scalars >> 8 & 0xFF)};
    /* No call has attributes or handles. */
    REQUIRE((scalars & 0xE00000FF) == 0);
    uint32_t number = scalars >> 24;
    if (number == EXTENDED_METHOD) {
        number = word();
        REQUIRE(number >= EXTENDED_METHOD);
    }
    /* The domains interface starts with open and close. */
    number -= is_domains ? 2 : 0;
    REQUIRE(number < (uint32_t)skel.method_count);
#define METHOD(name) if (strcmp(skel.methods[number], #name) == 0) return name();
    METHOD(config) METHOD(version) METHOD(set_powersave_level) METHOD(op_name_to_id)
    METHOD(op_id_to_name) METHOD(init) METHOD(append_const_node) METHOD(append_node) METHOD(prepare)
    METHOD(execute_new) METHOD(teardown) METHOD(getlog) METHOD(get_perfinfo) METHOD(reset_perfinfo)
    METHOD(last_execution_cycles)
    return note("ERROR a call of %s", skel.methods[number]), -1;
}
