/* A stand-in for libnativewindow.so, whose caches are never coherent: a lock gives a copy of the
 * bytes, which the unlock writes back. What Android leaves undefined ends the program. */
#include <string.h>

#include "expect.h"
#include "native_window.h"

typedef struct {
    uint32_t width, height, layers, format;
    uint64_t usage;
    uint32_t stride, reserved_0;
    uint64_t reserved_1;
} Properties;

void AHardwareBuffer_acquire(HardwareBuffer* buffer) { buffer->references++; }

void AHardwareBuffer_release(HardwareBuffer* buffer) {
    ASSERT(buffer->references-- > 0 && !buffer->cache);
}

void AHardwareBuffer_describe(const HardwareBuffer* buffer, Properties* properties) {
    uint32_t size = sizeof buffer->bytes;
    *properties = (Properties){size, 1, 1, buffer->format, buffer->usage, size, 0, 0};
}

int AHardwareBuffer_lock(HardwareBuffer* buffer, uint64_t usage, int32_t fence, const void* rectangle,
                         void** address) {
    ASSERT(buffer->references > 0 && !buffer->cache && fence < 0 && !rectangle);
    ASSERT(usage != 0 && (usage & ~(buffer->usage & (CPU_READS | CPU_WRITES))) == 0);
    if (buffer->lock_status) return buffer->lock_status;
    buffer->cache = malloc(sizeof buffer->bytes);
    *address = memcpy(buffer->cache, buffer->bytes, sizeof buffer->bytes);
    return 0;
}

int AHardwareBuffer_unlock(HardwareBuffer* buffer, int32_t* fence) {
    ASSERT(buffer->cache && !fence);
    if (buffer->usage & CPU_WRITES) memcpy(buffer->bytes, buffer->cache, sizeof buffer->bytes);
    free(buffer->cache);
    buffer->cache = NULL;
    return 0;
}
