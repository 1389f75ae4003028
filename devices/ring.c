/* The ring through which batches reach a device that has memory of its own, and results come back. */
#include "devices/ring.h"

#include <string.h>

static void free_slot(feed_ring *ring, ring_slot *slot)
{
    if (slot->feed)
        ring->device->backend->release(ring->device, slot->feed);
    if (slot->host.bytes)
        ring->device->backend->unpin(ring->device, slot->host);
    *slot = (ring_slot){0};
}

static void free_unused_slots(feed_ring *ring, ring_half *half)
{
    for (size_t i = half->used; i < MOST_HALF_SLOTS; i++)
        free_slot(ring, &half->slots[i]);
}

void ring_trim(feed_ring *ring)
{
    free_unused_slots(ring, &ring->halves[0]);
    free_unused_slots(ring, &ring->halves[1]);
}

uint64_t ring_bytes(const feed_ring *ring)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < MOST_HALF_SLOTS; i++)
        bytes += ring->halves[0].slots[i].feed_room + ring->halves[1].slots[i].feed_room;
    return bytes;
}

/* A small device gives the ring no more than a sixteenth of its memory. */
static bool has_room(const feed_ring *ring, const ring_half *half, size_t size)
{
    uint64_t share = ring->device->memory_bytes / 16;
    uint64_t most_bytes = share < MOST_RING_BYTES ? share : MOST_RING_BYTES;
    return !half->used || (half->used < MOST_HALF_SLOTS && half->used_room + size <= most_bytes / 2);
}

static bool empty_half(feed_ring *ring, ring_half *half)
{
    bool is_done = !half->fence || ring->device->backend->await_fence(ring->device, half->fence);
    for (const ring_slot *slot = half->slots; is_done && slot < half->slots + half->used; slot++)
        if (slot->result_size)
            memcpy(slot->destination, slot->host.bytes + slot->feed_room, slot->result_size);
    half->fence = NULL;
    half->used = half->used_room = 0;
    return is_done;
}

static bool change_halves(feed_ring *ring)
{
    ring_half *full = &ring->halves[ring->filling];
    free_unused_slots(ring, full);
    full->fence = ring->device->backend->place_fence(ring->device);
    if (!full->fence)
        return false;
    ring->filling = !ring->filling;
    ring->waits += ring->halves[ring->filling].used > 0;
    return empty_half(ring, &ring->halves[ring->filling]);
}

/* A slot only grows, so that runs of several sizes soon stop allocating. */
static bool grow_slot(feed_ring *ring, ring_slot *slot, size_t feed_size, size_t result_size)
{
    const backend *kind = ring->device->backend;
    ring_slot grown = {feed_size > slot->feed_room ? feed_size : slot->feed_room,
                       .result_room = result_size > slot->result_room ? result_size : slot->result_room};
    free_slot(ring, slot);
    *slot = grown;
    slot->feed = kind->allocate(ring->device, slot->feed_room + 1); /* never empty */
    return slot->feed && kind->pin(ring->device, &slot->host, slot->feed_room + slot->result_room + 1);
}

ring_slot *ring_next(feed_ring *ring, size_t feed_size, size_t result_size)
{
    if (!has_room(ring, &ring->halves[ring->filling], feed_size + result_size) && !change_halves(ring))
        return NULL;
    ring_half *half = &ring->halves[ring->filling];
    ring_slot *slot = &half->slots[half->used];
    bool fits = slot->host.bytes && feed_size <= slot->feed_room && result_size <= slot->result_room;
    return fits || grow_slot(ring, slot, feed_size, result_size) ? slot : NULL;
}

bool ring_download(feed_ring *ring, void *destination, device_memory *result, size_t result_size)
{
    ring_half *half = &ring->halves[ring->filling];
    ring_slot *slot = &half->slots[half->used++];
    half->used_room += slot->feed_room + slot->result_room;
    slot->destination = destination;
    slot->result_size = result_size;
    return !result_size || ring->device->backend->read(ring->device, slot->host.bytes + slot->feed_room,
                                                       result, 0, result_size);
}

bool ring_drain(feed_ring *ring)
{
    bool older = empty_half(ring, &ring->halves[!ring->filling]);
    bool newer = empty_half(ring, &ring->halves[ring->filling]);
    ring->filling = 0;
    return older && newer;
}
