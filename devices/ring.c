/* The ring through which batches reach a device that has memory of its own, and results come back. */
#include "devices/ring.h"

#include <string.h>

void ring_resize(feed_ring *ring, size_t feed_room, size_t result_room)
{
    const backend *kind = ring->device->backend;
    for (ring_half *half = ring->halves; half < ring->halves + 2; half++)
        for (ring_slot *slot = half->slots; slot < half->slots + MOST_HALF_SLOTS; slot++) {
            if (slot->feed)
                kind->release(ring->device, slot->feed);
            if (slot->host.values)
                kind->unpin(ring->device, slot->host);
            *slot = (ring_slot){0};
        }
    ring->feed_room = feed_room;
    ring->result_room = result_room;
}

/* A small device gives the ring no more than a sixteenth of its memory. */
static bool is_full(const feed_ring *ring, const ring_half *half)
{
    uint64_t share = ring->device->memory_bytes / 16;
    uint64_t most_bytes = share < MOST_RING_BYTES ? share : MOST_RING_BYTES;
    uint64_t slot_bytes = (ring->feed_room + ring->result_room) * sizeof(float);
    return half->used == MOST_HALF_SLOTS || (half->used && 2 * (half->used + 1) * slot_bytes > most_bytes);
}

static bool empty_half(feed_ring *ring, ring_half *half)
{
    bool is_done = !half->fence || ring->device->backend->await_fence(ring->device, half->fence);
    for (const ring_slot *slot = half->slots; is_done && slot < half->slots + half->used; slot++)
        if (slot->result_size)
            memcpy(slot->destination, slot->host.values + ring->feed_room, slot->result_size * sizeof(float));
    half->fence = NULL;
    half->used = 0;
    return is_done;
}

static bool change_halves(feed_ring *ring)
{
    ring_half *full = &ring->halves[ring->filling];
    full->fence = ring->device->backend->place_fence(ring->device);
    if (!full->fence)
        return false;
    ring->filling = !ring->filling;
    ring->waits += ring->halves[ring->filling].used > 0;
    return empty_half(ring, &ring->halves[ring->filling]);
}

ring_slot *ring_next(feed_ring *ring)
{
    const backend *kind = ring->device->backend;
    if (is_full(ring, &ring->halves[ring->filling]) && !change_halves(ring))
        return NULL;
    ring_half *half = &ring->halves[ring->filling];
    ring_slot *slot = &half->slots[half->used];
    if (!slot->feed)
        slot->feed = kind->allocate(ring->device, ring->feed_room + 1); /* never empty */
    if (slot->feed && !slot->host.values)
        kind->pin(ring->device, &slot->host, ring->feed_room + ring->result_room + 1);
    return slot->host.values ? slot : NULL;
}

bool ring_download(feed_ring *ring, float *destination, device_memory *result, size_t result_size)
{
    ring_half *half = &ring->halves[ring->filling];
    ring_slot *slot = &half->slots[half->used++];
    slot->destination = destination;
    slot->result_size = result_size;
    return ring->device->backend->read(ring->device, slot->host.values + ring->feed_room, result, 0,
                                       result_size);
}

bool ring_drain(feed_ring *ring)
{
    bool older = empty_half(ring, &ring->halves[!ring->filling]);
    bool newer = empty_half(ring, &ring->halves[ring->filling]);
    ring->filling = 0;
    return older && newer;
}
