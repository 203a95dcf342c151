#include "logfiles/crc.h"

uint32_t crc_add(enum crc_kind kind, uint32_t crc, const uint8_t *bytes, size_t length)
{
    static const uint32_t polynomials[] = {[CRC_CASTAGNOLI] = 0x82f63b78, [CRC_ZLIB] = 0xedb88320};
    static uint32_t tables[CRC_KINDS][256];
    uint32_t *table = tables[kind];
    for (uint32_t byte = 1; !table[255]; byte++) {
        uint32_t entry = byte;
        for (int bit = 0; bit < 8; bit++)
            entry = entry >> 1 ^ (entry & 1 ? polynomials[kind] : 0);
        table[byte] = entry;
    }
    crc = ~crc;
    for (size_t i = 0; i < length; i++)
        crc = crc >> 8 ^ table[(crc ^ bytes[i]) & 0xff];
    return ~crc;
}
