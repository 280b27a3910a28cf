/* A mock of libcdsprpc.so: its allocator and its two control calls.
 *
 *   MOCK_GENERATION   what the DSP says that it is, such as 0x8c66
 *   MOCK_NO_RPCMEM    1: every allocation fails
 */
#include <stdint.h>

#include "mock_journal.h"

enum { MOST_BLOCKS = 64, PAGE = 4096 };

static struct { unsigned char *start; int size; } blocks[MOST_BLOCKS];

void *rpcmem_alloc(int heap, uint32_t flags, int size) {
    if (heap != 25 || flags != 1) note("ERROR rpcmem_alloc(%d, %u)", heap, flags);
    for (int i = 0; i < MOST_BLOCKS && !setting("MOCK_NO_RPCMEM", 0); i++) {
        if (blocks[i].start) continue;
        blocks[i].size = size;
        return blocks[i].start = aligned_alloc(PAGE, (size + PAGE - 1) / PAGE * PAGE);
    }
    return NULL;
}

void rpcmem_free(void *start) {
    for (int i = 0; i < MOST_BLOCKS; i++) {
        if (blocks[i].start != start) continue;
        free(start);
        blocks[i].start = NULL;
        return;
    }
    note("ERROR rpcmem_free of other memory");
}

int mock_is_shared(const unsigned char *start, int size) {
    for (int i = 0; i < MOST_BLOCKS; i++) {
        const unsigned char *block = blocks[i].start;
        if (block && start >= block && start + size <= block + blocks[i].size) return 1;
    }
    return 0;
}

int mock_block_count(void) {
    int count = 0;
    for (int i = 0; i < MOST_BLOCKS; i++) count += blocks[i].start != NULL;
    return count;
}

int remote_session_control(uint32_t request, int *words, uint32_t size) {
    if (request != 2 || size != 8 || words[1] != 1) note("ERROR remote_session_control(%u)", request);
    note("unsigned %d", words[0]);
    return 0;
}

int remote_handle_control(uint32_t request, uint32_t *words, uint32_t size) {
    if (request != 2 || size != 12 || words[1] != 6) note("ERROR remote_handle_control(%u)", request);
    words[2] = setting("MOCK_GENERATION", 0x8c66);
    return 0;
}
