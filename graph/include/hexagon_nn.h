/* The hexagon_nn C interface, as of version 2.20.1.
 *
 * A program written against this header links to the simulator (libhexagon_stub.so) or to a
 * vendor library with the same prefix. Every call returns 0 for success.
 *
 * Life cycle: init, appends, prepare, any number of execute_new, teardown.
 */
#ifndef HEXAGON_NN_H
#define HEXAGON_NN_H

#ifdef __cplusplus
extern "C" {
#endif

/** Names a graph. */
typedef int hexagon_nn_nn_id;

/** Names one output of an earlier node. */
typedef struct hexagon_nn_input {
    /** The node. */
    unsigned int src_id;
    /** Which of its outputs. */
    unsigned int output_idx;
} hexagon_nn_input;

/** Reserves room for one output of a node. */
typedef struct hexagon_nn_output {
    /** How many of `max_sizes` are used. Declare 4. */
    unsigned int rank;
    /** The largest shape. Only the last four of the sizes in use count. */
    unsigned int max_sizes[8];
    /** Bytes per element. */
    unsigned int elementsize;
    /** Must be 0. */
    int zero_offset;
    /** Must be 0. */
    float stepsize;
} hexagon_nn_output;

/** One input or output of an execution. */
typedef struct hexagon_nn_tensordef {
    /** The outermost size. */
    unsigned int batches;
    /** The second size. */
    unsigned int height;
    /** The third size. */
    unsigned int width;
    /** The innermost size. */
    unsigned int depth;
    /** The elements, densely packed. */
    unsigned char *data;
    /** The bytes of an input, or the capacity for an output. */
    int dataLen;
    /** The bytes of an input, or those that an output holds or needs. */
    unsigned int data_valid_len;
    /** Ignored. */
    unsigned int unused;
} hexagon_nn_tensordef;

/** The counter of one node of a prepared graph. */
typedef struct hexagon_nn_perfinfo {
    /** The node. */
    unsigned int node_id;
    /** How often it ran. */
    unsigned int executions;
    /** The low half of the count. */
    unsigned int counter_lo;
    /** The high half of the count. */
    unsigned int counter_hi;
} hexagon_nn_perfinfo;

typedef enum hexagon_nn_padding_type {
    NN_PAD_NA = 0,
    NN_PAD_SAME = 1,
    NN_PAD_VALID = 2,
    NN_PAD_MIRROR_REFLECT = 3,
    NN_PAD_MIRROR_SYMMETRIC = 4,
    NN_PAD_SAME_CAFFE = 5
} hexagon_nn_padding_type;

/* The process */

int hexagon_nn_version(int *version);
int hexagon_nn_config(void);
/* 0 is the fastest, 255 the most frugal; 0x7FFFFFFF withdraws the vote. */
int hexagon_nn_set_powersave_level(unsigned int level);
/* Op ids differ between builds of the runtime: look them up. */
int hexagon_nn_op_name_to_id(const char *name, unsigned int *op);
int hexagon_nn_op_id_to_name(unsigned int op, char *name, int name_len);

/* Building a graph */

int hexagon_nn_init(hexagon_nn_nn_id *graph);
int hexagon_nn_set_debug_level(hexagon_nn_nn_id graph, int level);
int hexagon_nn_set_graph_option(hexagon_nn_nn_id graph, const char *name, int value);
/* Copies the data. A length of 0 makes a constant that is only a shape, such as a stride. */
int hexagon_nn_append_const_node(hexagon_nn_nn_id graph, unsigned int node_id,
                                 unsigned int batches, unsigned int height, unsigned int width,
                                 unsigned int depth, const unsigned char *data, int data_len);
int hexagon_nn_append_empty_const_node(hexagon_nn_nn_id graph, unsigned int node_id,
                                       unsigned int batches, unsigned int height,
                                       unsigned int width, unsigned int depth, unsigned int size);
int hexagon_nn_populate_const_node(hexagon_nn_nn_id graph, unsigned int node_id,
                                   const unsigned char *data, int data_len, unsigned int offset);
int hexagon_nn_append_node(hexagon_nn_nn_id graph, unsigned int node_id, unsigned int op,
                           hexagon_nn_padding_type padding, const hexagon_nn_input *inputs,
                           int n_inputs, const hexagon_nn_output *outputs, int n_outputs);
/* On a DSP, a failed prepare blocks every later prepare and execute of the process. */
int hexagon_nn_prepare(hexagon_nn_nn_id graph);

/* Running it */

/* Returns 2 if an output buffer is too small; its shape and data_valid_len say what is needed. */
int hexagon_nn_execute_new(hexagon_nn_nn_id graph, const hexagon_nn_tensordef *inputs,
                           int n_inputs, hexagon_nn_tensordef *outputs, int n_outputs);
/* The same, for a graph with one input and one output. */
int hexagon_nn_execute(hexagon_nn_nn_id graph, unsigned int batches, unsigned int height,
                       unsigned int width, unsigned int depth, const unsigned char *data,
                       int data_len, unsigned int *batches_out, unsigned int *height_out,
                       unsigned int *width_out, unsigned int *depth_out, unsigned char *data_out,
                       int capacity, unsigned int *data_len_out);
int hexagon_nn_teardown(hexagon_nn_nn_id graph);

/* Diagnostics */

/* Reading empties the log. */
int hexagon_nn_getlog(hexagon_nn_nn_id graph, unsigned char *buffer, int buffer_len);
int hexagon_nn_snpprint(hexagon_nn_nn_id graph, unsigned char *buffer, int buffer_len);
int hexagon_nn_get_perfinfo(hexagon_nn_nn_id graph, hexagon_nn_perfinfo *entries, int capacity,
                            unsigned int *count);
/* Event 0 is processor cycles, event 5 microseconds. */
int hexagon_nn_reset_perfinfo(hexagon_nn_nn_id graph, unsigned int event);
int hexagon_nn_get_nodetype(hexagon_nn_nn_id graph, unsigned int node_id, unsigned int *op);
int hexagon_nn_last_execution_cycles(hexagon_nn_nn_id graph, unsigned int *low,
                                     unsigned int *high);

#ifdef __cplusplus
}
#endif

#endif
