/* Each `case_` function returns a digest of what it computed. */
#include <stdint.h>
#include <string.h>

#define CASE(name) uint64_t case_##name(void)

static inline uint64_t mix(uint64_t digest, uint64_t value) { return (digest ^ value) * 0x100000001b3u + 7; }

static inline uint64_t mix_real(uint64_t digest, double value) {
  uint64_t bits = 1;
  if (value == value)
    memcpy(&bits, &value, sizeof bits);
  return mix(digest, bits);
}
