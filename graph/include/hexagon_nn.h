/* The hexagon_nn C interface, as of version 2.20.1.
 *
 * A program written against this header links to the simulator (libhexagon_stub.so) or to a
 * vendor library that has the calls it uses. Unless it says otherwise, a call returns 0 for success.
 * As in Qualcomm's SDK, the OP_* ids are in hexagon_nn_ops.h.
 *
 * Life cycle: init, appends, prepare, any number of execute_new, teardown.
 */
#ifndef HEXAGON_NN_H
#define HEXAGON_NN_H

#include <stdbool.h>
#include <stdint.h>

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

typedef enum hexagon_nn_corner_type {
    NN_CORNER_RELEASE = 0,
    NN_CORNER_TURBO = 1,
    NN_CORNER_NOMPLUS = 2,
    NN_CORNER_NOMINAL = 3,
    NN_CORNER_SVSPLUS = 4,
    NN_CORNER_SVS = 5,
    NN_CORNER_SVS2 = 6
} hexagon_nn_corner_type;

typedef enum hexagon_nn_dcvs_type {
    NN_DCVS_DEFAULT = 0,
    NN_DCVS_ENABLE = 1,
    NN_DCVS_DISABLE = 2
} hexagon_nn_dcvs_type;

typedef enum hexagon_nn_option_type {
    NN_OPTION_NOSUCHOPTION = 0,
    NN_OPTION_SCALAR_THREADS = 1,
    NN_OPTION_HVX_THREADS = 2,
    NN_OPTION_VTCM_REQ = 3,
    NN_OPTION_ENABLE_GRAPH_PRINT = 4,
    NN_OPTION_ENABLE_TENSOR_PRINT = 5,
    NN_OPTION_TENSOR_PRINT_FILTER = 6,
    NN_OPTION_HAP_MEM_GROW_SIZE = 7,
    NN_OPTION_ENABLE_CONST_PRINT = 8,
    NN_OPTION_LASTPLUSONE = 9
} hexagon_nn_option_type;

typedef struct hexagon_nn_uint_option {
    unsigned int option_id;
    /* All bits set stand for the default. */
    unsigned int uint_value;
} hexagon_nn_uint_option;

typedef struct hexagon_nn_string_option {
    unsigned int option_id;
    char string_data[256];
} hexagon_nn_string_option;

typedef struct hexagon_nn_initinfo {
    /* Of the graph's threads. Lower is more urgent, and 0 is the default. */
    int priority;
} hexagon_nn_initinfo;

typedef enum hexagon_nn_execute_result {
    NN_EXECUTE_SUCCESS = 0,
    NN_EXECUTE_ERROR = 1,
    NN_EXECUTE_BUFFER_SIZE_ERROR = 2,
    NN_EXECUTE_UDO_ERROR = 3,
    NN_EXECUTE_GRAPH_NOT_FOUND = 4,
    NN_EXECUTE_GRAPH_NOT_PREPARED = 5,
    NN_EXECUTE_INPUTS_MEM_ALLOC_ERROR = 6,
    NN_EXECUTE_OUTPUTS_MEM_ALLOC_ERROR = 7,
    NN_EXECUTE_PRIORITY_UPDATE_ERROR = 8,
    NN_EXECUTE_PRIORITY_RESTORE_ERROR = 9,
    NN_EXECUTE_VTCM_ACQUIRE_ERROR = 10,
    NN_EXECUTE_LOOP_UPDATE_ERROR = 11
} hexagon_nn_execute_result;

typedef struct hexagon_nn_execute_info {
    hexagon_nn_execute_result result;
    /* If a node failed and there is room for three 32-bit words, gets its id, its op and 0. */
    unsigned char *extraInfo;
    int extraInfoLen;
    unsigned int extraInfoValidLen;
} hexagon_nn_execute_info;

/* The process */

int hexagon_nn_version(int *version);
int hexagon_nn_GetHexagonBinaryVersion(int *version);
int hexagon_nn_config(void);
int hexagon_nn_config_with_options(const hexagon_nn_uint_option *numbers, int n_numbers,
                                   const hexagon_nn_string_option *strings, int n_strings);
/* 0 is the fastest, 255 the most frugal; 0x7FFFFFFF withdraws the vote. */
int hexagon_nn_set_powersave_level(unsigned int level);
int hexagon_nn_set_powersave_details(hexagon_nn_corner_type corner, hexagon_nn_dcvs_type dcvs,
                                     unsigned int latency);
int hexagon_nn_disable_dcvs(void);
/* Returns the clock rate in hertz. */
int hexagon_nn_get_power(int type);
/* Op ids differ between builds of the runtime: look them up. */
int hexagon_nn_op_name_to_id(const char *name, unsigned int *op);
int hexagon_nn_op_id_to_name(unsigned int op, char *name, int name_len);

/* Building a graph */

int hexagon_nn_init(hexagon_nn_nn_id *graph);
int hexagon_nn_init_with_info(hexagon_nn_nn_id *graph, const hexagon_nn_initinfo *info);
int hexagon_nn_graph_config(hexagon_nn_nn_id graph, const hexagon_nn_uint_option *numbers,
                            int n_numbers, const hexagon_nn_string_option *strings, int n_strings);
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
/* The same again. It returns 0 whenever the runtime answers, and `info` has the outcome. */
int hexagon_nn_execute_with_info(hexagon_nn_nn_id graph, const hexagon_nn_tensordef *inputs,
                                 int n_inputs, hexagon_nn_tensordef *outputs, int n_outputs,
                                 hexagon_nn_execute_info *info);
int hexagon_nn_teardown(hexagon_nn_nn_id graph);

/* The values of Variable nodes, which the simulator does not have. */
int hexagon_nn_variable_read(hexagon_nn_nn_id graph, unsigned int node_id, int output,
                             unsigned int *batches, unsigned int *height, unsigned int *width,
                             unsigned int *depth, unsigned char *data, int capacity,
                             unsigned int *data_len);
int hexagon_nn_variable_write(hexagon_nn_nn_id graph, unsigned int node_id, int output,
                              unsigned int batches, unsigned int height, unsigned int width,
                              unsigned int depth, const unsigned char *data, int data_len);
int hexagon_nn_variable_write_flat(hexagon_nn_nn_id graph, unsigned int node_id, int output,
                                   const unsigned char *data, int data_len);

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
/* The sum over prepare and all executions. */
int hexagon_nn_multi_execution_cycles(hexagon_nn_nn_id graph, unsigned int *low,
                                      unsigned int *high);
/* Of a prepared graph, constants included. */
int hexagon_nn_get_num_nodes_in_graph(hexagon_nn_nn_id graph, unsigned int *count);
/* Where two symbols lie on the DSP, for a profiler. */
int hexagon_nn_get_dsp_offset(unsigned int *runtime, unsigned int *shell);
/* Does nothing, on a DSP too. */
int hexagon_nn_PrintLog(const unsigned char *text, int text_len);

/* What MACE's libhexagon_controller.so adds */

/* The arguments of append_node. */
typedef struct hexagon_nn_op_node {
    unsigned int node_id;
    unsigned int operation;
    hexagon_nn_padding_type padding;
    hexagon_nn_input *inputs;
    int inputsLen;
    hexagon_nn_output *outputs;
    int outputsLen;
} hexagon_nn_op_node;

/* The arguments of append_const_node. */
typedef struct hexagon_nn_const_node {
    unsigned int node_id;
    hexagon_nn_tensordef tensor;
} hexagon_nn_const_node;

/* The heap of the DSP process. */
typedef struct HAP_mem_stats {
    uint64_t bytes_free;
    uint64_t bytes_used;
    uint64_t seg_free;
    uint64_t seg_used;
    uint64_t min_grow_bytes;
} HAP_mem_stats;

/* Both stop at the first node that is refused, and keep those before it. */
int hexagon_nn_append_node_list(hexagon_nn_nn_id graph, const hexagon_nn_op_node *nodes,
                                int n_nodes);
int hexagon_nn_append_const_node_list(hexagon_nn_nn_id graph, const hexagon_nn_const_node *nodes,
                                      int n_nodes);
int hexagon_nn_set_clocks(hexagon_nn_corner_type corner, hexagon_nn_dcvs_type dcvs,
                          unsigned int latency);
int hexagon_nn_remove_clocks(void);
int hexagon_nn_get_mem_stats(HAP_mem_stats *stats);
int hexnn_controller_request_unsigned_pd(void);

/* What TFLite's libhexagon_interface.so adds */

void hexagon_nn_global_init(void);
void hexagon_nn_global_teardown(void);
bool hexagon_nn_is_device_supported(void);
/* Returns the version of the runtime that the library is for. */
int hexagon_nn_hexagon_interface_version(void);

/* AOSP's libhexagon_nn_controller.so. All but the first three are calls from above. */

int hexagon_nn_controller_boost(int bus_usage);
int hexagon_nn_controller_slow(void);
unsigned int hexagon_nn_controller_get_dsp_offset(void);
int hexagon_nn_controller_version(int *version);
int hexagon_nn_controller_GetHexagonBinaryVersion(int *version);
int hexagon_nn_controller_config(void);
int hexagon_nn_controller_set_powersave_level(unsigned int level);
int hexagon_nn_controller_disable_dcvs(void);
int hexagon_nn_controller_op_name_to_id(const char *name, unsigned int *op);
int hexagon_nn_controller_op_id_to_name(unsigned int op, char *name, int name_len);
int hexagon_nn_controller_init(hexagon_nn_nn_id *graph);
int hexagon_nn_controller_set_debug_level(hexagon_nn_nn_id graph, int level);
int hexagon_nn_controller_append_const_node(hexagon_nn_nn_id graph, unsigned int node_id,
                                            unsigned int batches, unsigned int height,
                                            unsigned int width, unsigned int depth,
                                            const unsigned char *data, int data_len);
int hexagon_nn_controller_append_node(hexagon_nn_nn_id graph, unsigned int node_id, unsigned int op,
                                      hexagon_nn_padding_type padding,
                                      const hexagon_nn_input *inputs, int n_inputs,
                                      const hexagon_nn_output *outputs, int n_outputs);
int hexagon_nn_controller_prepare(hexagon_nn_nn_id graph);
int hexagon_nn_controller_execute_new(hexagon_nn_nn_id graph, const hexagon_nn_tensordef *inputs,
                                      int n_inputs, hexagon_nn_tensordef *outputs, int n_outputs);
int hexagon_nn_controller_execute(hexagon_nn_nn_id graph, unsigned int batches, unsigned int height,
                                  unsigned int width, unsigned int depth, const unsigned char *data,
                                  int data_len, unsigned int *batches_out, unsigned int *height_out,
                                  unsigned int *width_out, unsigned int *depth_out,
                                  unsigned char *data_out, int capacity,
                                  unsigned int *data_len_out);
int hexagon_nn_controller_teardown(hexagon_nn_nn_id graph);
int hexagon_nn_controller_getlog(hexagon_nn_nn_id graph, unsigned char *buffer, int buffer_len);
int hexagon_nn_controller_snpprint(hexagon_nn_nn_id graph, unsigned char *buffer, int buffer_len);
int hexagon_nn_controller_get_perfinfo(hexagon_nn_nn_id graph, hexagon_nn_perfinfo *entries,
                                       int capacity, unsigned int *count);
int hexagon_nn_controller_reset_perfinfo(hexagon_nn_nn_id graph, unsigned int event);
int hexagon_nn_controller_last_execution_cycles(hexagon_nn_nn_id graph, unsigned int *low,
                                                unsigned int *high);
int hexagon_nn_controller_PrintLog(const unsigned char *text, int text_len);

/* The simulator's own calls, for tests. docs/simulator.md has the form of a list of faults. */

/* Adds faults, counted from the next call. If an entry is wrong none is added, and `error` gets
 * the reason, unless it is null. */
int hexagon_stub_inject(const char *faults, char *error, int error_len);
/* Returns how many faults have fired. `faults` gets as much of their list as fits, unless it is
 * null. */
int hexagon_stub_fired(char *faults, int faults_len);
/* Lets the calls that hang go on. */
void hexagon_stub_release(void);
/* Forgets all faults, ends the effects of a hang, a death and a failed prepare, and reads
 * HEXAGON_STUB_FAULTS again. Graphs stay. */
void hexagon_stub_reset(void);
/* Replaces the DSP process, as reloading a vendor's library does. Graphs go, and faults stay. */
void hexagon_stub_new_process(void);

#ifdef __cplusplus
}
#endif

#endif
