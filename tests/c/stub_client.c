/* Builds and runs a small convolution through hexagon_nn.h, and prints the result. */
#include <stdio.h>
#include <stdlib.h>

#include "hexagon_nn.h"

static hexagon_nn_nn_id graph;
static unsigned int next_id = 1;

static void print_log(void) {
    unsigned char text[1024] = {0};
    hexagon_nn_getlog(graph, text, sizeof text);
    printf("%s", text);
}

static void check(int status) {
    if (status != 0) {
        printf("status %d\n", status);
        print_log();
        exit(1);
    }
}

static hexagon_nn_input constant(unsigned int width, unsigned int depth, const void *data, int len) {
    check(hexagon_nn_append_const_node(graph, next_id, 1, 1, width, depth, data, len));
    return (hexagon_nn_input){next_id++, 0};
}

static hexagon_nn_input scalar(float value) { return constant(1, 1, &value, sizeof value); }

static unsigned int node(const char *name, const hexagon_nn_input *inputs, int n_inputs,
                         const hexagon_nn_output *outputs, int n_outputs) {
    unsigned int op;
    check(hexagon_nn_op_name_to_id(name, &op));
    check(hexagon_nn_append_node(graph, next_id, op, NN_PAD_VALID, inputs, n_inputs, outputs,
                                 n_outputs));
    return next_id++;
}

/* Each pixel (a, b) becomes (a + b, 2 b + 100). Every step is 1. */
static void build(void) {
    const hexagon_nn_output end = {4, {1, 1, 1, 1}, sizeof(float), 0, 0};
    const hexagon_nn_output outputs[] = {{4, {1, 1, 3, 2}, 1, 0, 0}, end, end};
    const unsigned char codes[] = {1, 0, 1, 2};
    const int offsets[] = {0, 100};

    hexagon_nn_input x = {node("INPUT", NULL, 0, outputs, 1), 0};
    hexagon_nn_input weights = constant(2, 2, codes, sizeof codes);
    hexagon_nn_input bias = constant(1, 2, offsets, sizeof offsets);
    hexagon_nn_input stride = constant(1, 1, NULL, 0);
    hexagon_nn_input low = scalar(0), high = scalar(255);
    hexagon_nn_input bias_low = scalar(-0x1p31f), bias_high = scalar(0x1p31f);
    hexagon_nn_input inputs[] = {x,      weights, low,      high,      low, high,
                                 stride, bias,    bias_low, bias_high, low, high};
    hexagon_nn_input y = {node("Supernode_8x8p32to8", inputs, 12, outputs, 3), 0};
    node("OUTPUT", &y, 1, NULL, 0);
}

int main(void) {
    int version;
    check(hexagon_nn_version(&version));
    check(hexagon_nn_config());
    check(hexagon_nn_init(&graph));
    build();
    check(hexagon_nn_prepare(graph));

    unsigned char x[] = {1, 2, 30, 40, 200, 100}, y[6];
    hexagon_nn_tensordef input = {1, 1, 3, 2, x, sizeof x, sizeof x, 0};
    hexagon_nn_tensordef output = {0, 0, 0, 0, y, sizeof y, 0, 0};
    check(hexagon_nn_execute_new(graph, &input, 1, &output, 1));
    printf("version %x: %d %d %d %d %d %d\n", version, y[0], y[1], y[2], y[3], y[4], y[5]);

    unsigned int shape[4], len;
    check(hexagon_nn_execute(graph, 1, 1, 1, 2, x + 2, 2, &shape[0], &shape[1], &shape[2],
                             &shape[3], y, sizeof y, &len));
    printf("width %u, %u bytes: %d %d\n", shape[2], len, y[0], y[1]);

    printf("status %d\n", hexagon_nn_variable_write_flat(graph, 1, 0, x, sizeof x));
    print_log();
    check(hexagon_nn_teardown(graph));
    return 0;
}
