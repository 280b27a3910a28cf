/* Uses the simulator as the programs of each host library do, and as a test suite does. The
 * argument names one of the functions at the end. */
#define _POSIX_C_SOURCE 200809L
#include <string.h>

#include "expect.h"
#include "hexagon_nn.h"
#include "hexagon_nn_ops.h"

static hexagon_nn_output four = {4, {1, 1, 1, 4}, 1, 0, 0};
static hexagon_nn_input first = {1, 0}, second = {2, 0};
static unsigned char x[] = {1, 2, 3, 200}, y[4];
static hexagon_nn_tensordef input = {1, 1, 1, 4, x, sizeof x, sizeof x, 0};
static hexagon_nn_tensordef output = {0, 0, 0, 0, y, sizeof y, 0, 0};
static hexagon_nn_nn_id graph;
static unsigned int word;
static int version;
static char text[256];

static int prepare_copy(void) {
    OK(hexagon_nn_init(&graph));
    OK(hexagon_nn_append_node(graph, 1, OP_INPUT, NN_PAD_NA, NULL, 0, &four, 1));
    OK(hexagon_nn_append_node(graph, 2, OP_OUTPUT, NN_PAD_NA, &first, 1, NULL, 0));
    return hexagon_nn_prepare(graph);
}

static int execute(void) {
    return hexagon_nn_execute(graph, 1, 1, 1, 4, x, 4, &word, &word, &word, &word, y, 4, &word);
}

static void qualcomm(void) {
    const hexagon_nn_initinfo urgent = {-1};
    unsigned int runtime = 1, shell = 1;
    OK(hexagon_nn_get_dsp_offset(&runtime, &shell));
    EXPECT(0, runtime | shell);
    OK(hexagon_nn_set_powersave_details(NN_CORNER_TURBO, NN_DCVS_DISABLE, 0));
    EXPECT(1000000000, hexagon_nn_get_power(0));
    OK(hexagon_nn_version(&version));
    EXPECT(0x21401, version);
    EXPECT(-1, hexagon_nn_op_name_to_id("QuantizedHardSwish_8", &word));
    OK(hexagon_nn_init_with_info(&graph, &urgent));
    EXPECT(1, graph);
}

static void mace(void) {
    const hexagon_nn_const_node constant = {1, input};
    const hexagon_nn_op_node nodes[] = {{2, OP_Nop, NN_PAD_NA, &first, 1, &four, 1},
                                        {3, OP_OUTPUT, NN_PAD_NA, &second, 1, NULL, 0}};
    HAP_mem_stats stats;
    OK(hexnn_controller_request_unsigned_pd());
    OK(hexagon_nn_set_clocks(NN_CORNER_TURBO, NN_DCVS_ENABLE, 100));
    OK(hexagon_nn_config());
    OK(hexagon_nn_init(&graph));
    OK(hexagon_nn_reset_perfinfo(graph, 5));
    OK(hexagon_nn_append_const_node_list(graph, &constant, 1));
    OK(hexagon_nn_append_node_list(graph, nodes, 2));
    OK(hexagon_nn_prepare(graph));
    OK(hexagon_nn_execute_new(graph, NULL, 0, &output, 1));
    OK(memcmp(x, y, sizeof x));
    OK(hexagon_nn_get_mem_stats(&stats));
    EXPECT(1, stats.seg_used);
    OK(hexagon_nn_remove_clocks());
}

static void aosp(void) {
    OK(hexagon_nn_controller_version(&version));
    EXPECT(92, version);
    OK(hexagon_nn_controller_config());
    OK(hexagon_nn_controller_boost(100));
    OK(hexagon_nn_controller_op_id_to_name(119, text, sizeof text));
    OK(strcmp(text, "QuantizedSoftmax_8"));
    OK(hexagon_nn_controller_init(&graph));
    OK(hexagon_nn_controller_append_node(graph, 1, 0, NN_PAD_NA, NULL, 0, &four, 1));
    OK(hexagon_nn_controller_append_node(graph, 2, 1, NN_PAD_NA, &first, 1, NULL, 0));
    OK(hexagon_nn_controller_prepare(graph));
    OK(hexagon_nn_controller_execute_new(graph, &input, 1, &output, 1));
    OK(memcmp(x, y, sizeof x));
    OK(hexagon_nn_controller_slow());
}

/* A fault that is injected before the program's first call must not decide the runtime. */
static void tflite(void) {
    OK(hexagon_stub_inject("is_device_supported#2=fail", NULL, 0));
    hexagon_nn_global_init();
    EXPECT(0x21A01, hexagon_nn_hexagon_interface_version());
    OK(hexagon_nn_version(&version));
    EXPECT(0x21A01, version);
    ASSERT(hexagon_nn_is_device_supported());
    ASSERT(!hexagon_nn_is_device_supported());
    OK(hexagon_nn_op_name_to_id("QuantizedHardSwish_8", &word));
    EXPECT(OP_QuantizedHardSwish_8, word);
    hexagon_nn_global_teardown();
}

static void faults(void) {
    EXPECT(-1, hexagon_stub_inject("execute=fail,prepare=soon", text, sizeof text));
    ASSERT(strstr(text, "\"prepare=soon\": expected fail"));
    EXPECT(-1, hexagon_stub_inject(NULL, NULL, 0));
    OK(hexagon_stub_inject("execute#2=fail,prepare#2=fail", NULL, 0));
    OK(prepare_copy());
    OK(execute());
    EXPECT(-1, execute());
    EXPECT(-1, prepare_copy());
    EXPECT(-1, prepare_copy());
    EXPECT(2, hexagon_stub_fired(NULL, 0));
    EXPECT(2, hexagon_stub_fired(text, sizeof text));
    OK(strcmp(text, "execute_new#2=fail,prepare#2=fail"));

    OK(setenv("HEXAGON_STUB_FAULTS", "execute=interrupt", 1));
    hexagon_stub_reset();
    EXPECT(0, hexagon_stub_fired(NULL, 0));
    OK(prepare_copy());
    EXPECT(46, execute());
    OK(execute());
    hexagon_stub_new_process();
    EXPECT(-1, execute());
}

/* A sound graph that an execution misuses, then one with a refused node and a result too large. */
static void wrong_graphs(void) {
    const hexagon_nn_output many = {4, {1, 1, 1, 100}, 1, 0, 0};
    OK(prepare_copy());
    EXPECT(-1, hexagon_nn_execute_new(graph, NULL, 0, &output, 1));
    EXPECT(-1, hexagon_nn_execute_new(graph, NULL, 0, &output, 1));
    OK(hexagon_nn_init(&graph));
    OK(hexagon_nn_append_node(graph, 1, OP_INPUT, NN_PAD_NA, NULL, 0, &many, 1));
    EXPECT(-1, hexagon_nn_append_node(graph, 9, OP_Add_f, NN_PAD_NA, &first, 1, &many, 1));
    OK(hexagon_nn_append_node(graph, 2, OP_CastUInt8ToInt32, NN_PAD_NA, &first, 1, &many, 1));
    OK(hexagon_nn_append_node(graph, 3, OP_OUTPUT, NN_PAD_NA, &second, 1, NULL, 0));
    OK(hexagon_nn_prepare(graph));
}

int main(int count, char **arguments) {
#define CASE(name) \
    if (count == 2 && strcmp(arguments[1], #name) == 0) return name(), 0;
    CASE(qualcomm) CASE(mace) CASE(aosp) CASE(tflite) CASE(faults) CASE(wrong_graphs)
    return 2;
}
