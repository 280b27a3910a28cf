/*
 * A runtime with a fault between nodes: its max pool is right by itself, and averages what another
 * node gives it. With ONLY_FUSED it does so only in a graph with one output, as a wrong fusion
 * would. All else comes from the simulator, which it links to.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "hexagon_nn.h"

enum { MOST_NODES = 64, MOST_TENSORS = 16 };

/* Ops are held back until OUTPUT, which tells how many outputs the graph has. */
static struct node {
    unsigned int id, op;
    hexagon_nn_padding_type padding;
    hexagon_nn_input inputs[MOST_TENSORS];
    hexagon_nn_output outputs[MOST_TENSORS];
    int n_inputs, n_outputs;
} nodes[MOST_NODES];
static int count;

static unsigned int op_named(const char *name) {
    unsigned int op;
    if (hexagon_nn_op_name_to_id(name, &op)) abort();
    return op;
}

int hexagon_nn_append_node(hexagon_nn_nn_id graph, unsigned int id, unsigned int op,
                           hexagon_nn_padding_type padding, const hexagon_nn_input *inputs,
                           int n_inputs, const hexagon_nn_output *outputs, int n_outputs) {
    if (count == MOST_NODES || n_inputs > MOST_TENSORS || n_outputs > MOST_TENSORS) abort();
    struct node *node = &nodes[count++];
    *node = (struct node){id, op, padding, .n_inputs = n_inputs, .n_outputs = n_outputs};
    memcpy(node->inputs, inputs, n_inputs * sizeof *inputs);
    memcpy(node->outputs, outputs, n_outputs * sizeof *outputs);
    if (op != op_named("OUTPUT")) return 0;

    void *simulator = dlopen(SIMULATOR, RTLD_NOW);
    __typeof__(hexagon_nn_append_node) *append = dlsym(simulator, "hexagon_nn_append_node");
    int is_spoilt = !getenv("ONLY_FUSED") || n_inputs == 1, status = 0;
    for (node = nodes; node < nodes + count; node++) {
        if (is_spoilt && node->op == op_named("QuantizedMaxPool_8") &&
            node->inputs[0].src_id != nodes[0].id) {
            node->op = op_named("QuantizedAvgPool_8");
        }
        status |= append(graph, node->id, node->op, node->padding, node->inputs, node->n_inputs,
                         node->outputs, node->n_outputs);
    }
    count = 0;
    dlclose(simulator);
    return status;
}
