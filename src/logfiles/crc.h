/* The two 32-bit checksums that log files use. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum crc_kind { CRC_CASTAGNOLI, CRC_ZLIB, CRC_KINDS };

/* Chain calls through `crc`, starting with 0. */
uint32_t crc_add(enum crc_kind kind, uint32_t crc, const uint8_t *bytes, size_t length);
