/* Kernels that were written after the vectorisers were tuned. */
#include "kernel.h"

KERNEL(f32_crossfade, float, float) {
  for (size_t i = 0; i < n; i++) out[i] = 0.25f * a[i] + 0.75f * b[i];
  return 0;
}

KERNEL(f32_soft_threshold, float, float) {
  for (size_t i = 0; i < n; i++) out[i] = a[i] > 2 ? a[i] - 2 : a[i] < -2 ? a[i] + 2 : 0;
  return 0;
}

KERNEL(f32_butterflies, float, float) {
  for (size_t i = 0; i < n; i++) {
    float even = a[2 * i], odd = a[2 * i + 1];
    out[2 * i] = even + odd;
    out[2 * i + 1] = even - odd;
  }
  return 0;
}

KERNEL(f64_leapfrog, double, double) {
  for (size_t i = 1; i < n; i++) out[i] = 2 * a[i] - b[i] + 0.5 * (a[i - 1] - a[i]);
  return 0;
}

KERNEL(f64_count_inside, double, double) {
  size_t inside = 0;
  for (size_t i = 0; i < n; i++) inside += a[i] * a[i] + b[i] * b[i] < 30;
  return inside;
}

KERNEL(int_rot13, uint8_t, uint8_t) {
  for (size_t i = 0; i < n; i++) {
    uint8_t letter = a[i] | 32;
    out[i] = a[i] + (letter < 'a' || letter > 'z' ? 0 : letter < 'n' ? 13 : -13);
  }
  return 0;
}

KERNEL(int_split_nibbles, uint8_t, uint8_t) {
  for (size_t i = 0; i < n; i++) {
    out[2 * i] = a[i] >> 4;
    out[2 * i + 1] = a[i] & 15;
  }
  return 0;
}

KERNEL(int_fixed_point_product, int16_t, int16_t) {
  for (size_t i = 0; i < n; i++) out[i] = (a[i] * b[i] + 128) >> 8;
  return 0;
}

KERNEL(int_median_of_three, int32_t, int32_t) {
  for (size_t i = 0; i < n; i++) {
    int32_t low = MIN(a[i], a[i + 1]), high = MAX(a[i], a[i + 1]), third = a[i + 2];
    high = MIN(high, third);
    out[i] = MAX(low, high);
  }
  return 0;
}

KERNEL(int_internet_checksum, uint16_t, uint16_t) {
  uint32_t sum = 0;
  for (size_t i = 0; i < n; i++) sum += a[i];
  return (sum & 0xffff) + (sum >> 16);
}

KERNEL(int_xorshift_streams, uint64_t, uint64_t) {
  for (size_t i = 0; i < n; i++) {
    uint64_t x = a[i] ^ a[i] << 13;
    x ^= x >> 7;
    out[i] = x ^ x << 17;
  }
  return 0;
}
