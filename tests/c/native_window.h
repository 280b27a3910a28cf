/* The buffers of the stand-in for libnativewindow.so, which a test makes and inspects. */
#ifndef TESTS_NATIVE_WINDOW_H
#define TESTS_NATIVE_WINDOW_H

#include <stdint.h>

enum { FORMAT_RGBA = 1, FORMAT_BLOB = 0x21 };
enum { CPU_READS = 0x03, CPU_WRITES = 0x30, GPU_DATA = 1 << 24 };

typedef struct {
    uint32_t format;
    uint64_t usage;
    /* What a camera or a GPU sees. */
    uint8_t bytes[128];
    /* What the CPU sees while it is locked. */
    uint8_t* cache;
    int references;
    int lock_status;
} HardwareBuffer;

#endif
