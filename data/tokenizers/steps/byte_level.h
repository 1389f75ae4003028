/* GPT-2's alphabet, in which each byte is a printable character. */
#ifndef DATA_TOKENIZERS_STEPS_BYTE_LEVEL_H
#define DATA_TOKENIZERS_STEPS_BYTE_LEVEL_H

#include <stdint.h>

/* Printable bytes stand for themselves, and the others follow from U+0100 on, in order. */
static inline int32_t byte_level_character(uint8_t byte)
{
    if (byte <= ' ')
        return 0x100 + byte;
    if (byte >= 0x7F && byte <= 0xA0)
        return 0x121 + (byte - 0x7F);
    return byte == 0xAD ? 0x143 : byte;
}

/* -1 if the character is not in the alphabet. */
static inline int byte_level_byte(int32_t code)
{
    int byte = code == 0x143 ? 0xAD : code >= 0x121 ? code - 0x121 + 0x7F : code & 0xFF;
    return byte <= 0xFF && byte_level_character((uint8_t)byte) == code ? byte : -1;
}

#endif
