/* A faulty runtime: its max pool averages. All else comes from the simulator, which it links to. */
#include <dlfcn.h>
#include <string.h>

#include "hexagon_nn.h"

int hexagon_nn_op_name_to_id(const char *name, unsigned int *op) {
    void *simulator = dlopen(SIMULATOR, RTLD_NOW);
    int (*look_up)(const char *, unsigned int *) = dlsym(simulator, "hexagon_nn_op_name_to_id");
    int status = look_up(strcmp(name, "QuantizedMaxPool_8") ? name : "QuantizedAvgPool_8", op);
    dlclose(simulator);
    return status;
}
