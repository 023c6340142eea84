/* Kernels that were written after the vectorisers were tuned. */
#include "kernel.h"

KERNEL(f32_leaky_rectifier, float, float) {
  for (size_t i = 0; i < n; i++) out[i] = a[i] > 0 ? a[i] : a[i] * 0.125f;
  return 0;
}

KERNEL(f32_filter_taps, float, float) {
  float taps[5];
  for (int k = 0; k < 5; k++) taps[k] = b[k];
  for (unsigned i = 0; i < n; i++) {
    float sum = 0;
    for (unsigned k = 0; k < 5; k++) sum += taps[k] * a[i + k];
    out[i] = sum;
  }
  return 0;
}

KERNEL(f64_squared_distance, double, double) {
#pragma clang fp reassociate(on)
  double sum = 0;
  for (size_t i = 0; i < n; i++) sum += (a[i] - b[i]) * (a[i] - b[i]);
  return (int64_t)sum;
}

KERNEL(f32_lengths, float, float) {
  for (size_t i = 0; i < n / 2; i++)
    out[i] = __builtin_sqrtf(a[3 * i] * a[3 * i] + a[3 * i + 1] * a[3 * i + 1] + a[3 * i + 2] * a[3 * i + 2]);
  return 0;
}

KERNEL(f32_to_samples, int16_t, float) {
  for (size_t i = 0; i < n; i++) out[i] = (int16_t)(a[i] * 1000.0f + b[i]);
  return 0;
}

KERNEL(int_brighten, uint8_t, uint8_t) {
  for (size_t i = 0; i < n; i++) out[i] = MIN(a[i] + b[i], 255);
  return 0;
}

KERNEL(int_average_rows, uint8_t, uint8_t) {
  for (int i = 0; i < (int)n; i++) out[i] = (a[i] + b[i] + 1) / 2;
  return 0;
}

KERNEL(int_mix_hashes, uint32_t, uint32_t) {
  for (size_t i = 0; i < n; i++) {
    uint32_t x = (a[i] + (uint32_t)i) * 0x85ebca6bu;
    out[i] = x ^ x >> 13;
  }
  return 0;
}

KERNEL(int_sum_in_range, int32_t, int32_t) {
  int64_t sum = 0;
  for (size_t i = 0; i < n; i++)
    if (a[i] > -1000000000 && a[i] < 500000000) sum += a[i];
  return sum;
}

KERNEL(int_merge_channels, int16_t, int16_t) {
  for (size_t i = 0; i < n; i++) out[2 * i] = a[i], out[2 * i + 1] = b[i];
  return 0;
}

KERNEL(int_differences, int32_t, int32_t) {
  uint32_t previous = 0;
  for (size_t i = 0; i < n; i++) {
    uint32_t value = a[i];
    out[i] = value - previous;
    previous = value;
  }
  return previous;
}

KERNEL(int_last_match, int32_t, int32_t) {
  int last = -1;
  for (int i = 0; i < (int)n; i++)
    if ((a[i] & 15) == 3) last = i;
  return last;
}

struct Body { double position[2], velocity[2]; };

__attribute__((noinline)) static void advance(struct Body *restrict body, const double *force, double time) {
  for (int axis = 0; axis < 2; axis++) {
    body->velocity[axis] = force[axis] * time - force[axis + 2];
    body->position[axis] = force[axis + 2] + body->velocity[axis] * time;
  }
}

KERNEL(f64_bodies, struct Body, double) {
  for (size_t i = 0; i < n / 4; i++) advance(out + i, a + 4 * i, b[i]);
  return 0;
}
