/* Lets AddressSanitizer see the edges of pieces that are carved from one block. Without it, this does
 * nothing. */
#ifndef CORE_BASE_POISON_H
#define CORE_BASE_POISON_H

#include <stddef.h>

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define HAS_ADDRESS_SANITIZER
#endif
#endif

#if defined(HAS_ADDRESS_SANITIZER) || defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#define POISON_GAP ((size_t)1) /* to leave after each piece */
#define POISON(memory, size) __asan_poison_memory_region((memory), (size))
#define UNPOISON(memory, size) __asan_unpoison_memory_region((memory), (size))
#else
#define POISON_GAP ((size_t)0)
#define POISON(memory, size) ((void)0)
#define UNPOISON(memory, size) ((void)0)
#endif

#endif
