/* Kernels that guided the tuning of the vectorisers. */
#include "kernel.h"

KERNEL(f32_saxpy, float, float) {
  float factor = b[0];
  for (size_t i = 0; i < n; i++) out[i] = factor * a[i] + b[i];
  return 0;
}

KERNEL(f32_dot, float, float) {
#pragma clang fp reassociate(on)
  float sum = 0;
  for (size_t i = 0; i < n; i++) sum += a[i] * b[i];
  return (int64_t)sum;
}

KERNEL(f64_stencil, double, double) {
  for (int i = 1; i < (int)n - 1; i++) out[i] = 0.25 * (a[i - 1] + 2 * a[i] + a[i + 1]);
  return 0;
}

KERNEL(f32_complex_product, float, float) {
  for (size_t i = 0; i < n; i++) {
    float re = a[2 * i] * b[2 * i] - a[2 * i + 1] * b[2 * i + 1];
    float im = a[2 * i] * b[2 * i + 1] + a[2 * i + 1] * b[2 * i];
    out[2 * i] = re, out[2 * i + 1] = im;
  }
  return 0;
}

KERNEL(int_absolute_differences, uint8_t, uint8_t) {
  unsigned sum = 0;
  for (size_t i = 0; i < n; i++) sum += __builtin_abs(a[i] - b[i]);
  return sum;
}

KERNEL(int_dot_words, int16_t, int16_t) {
  unsigned sum = 0;
  for (size_t i = 0; i < n; i++) sum += a[i] * b[i];
  return sum;
}

KERNEL(int_blend_bytes, uint8_t, uint8_t) {
  for (size_t i = 0; i < n; i++) out[i] = (a[i] * 77 + b[i] * 179 + 128) >> 8;
  return 0;
}

KERNEL(int_clamp_to_words, int16_t, int32_t) {
  for (size_t i = 0; i < n; i++) out[i] = MAX(MIN(a[i] >> 14, 32767), -32768);
  return 0;
}

KERNEL(int_extremes, int32_t, int32_t) {
  int32_t least = INT32_MAX, most = INT32_MIN;
  for (size_t i = 0; i < n; i++) least = MIN(least, a[i]), most = MAX(most, a[i]);
  return (int64_t)most - least;
}

KERNEL(int_slide_down, uint16_t, uint16_t) {
  unsigned count = n, by = a[0] & 1;
  uint16_t *at = out + count;
  do {
    unsigned old = *--at;
    *at = old >= by ? old - by : 0;
  } while (--count);
  return 0;
}

KERNEL(int_grey, uint8_t, uint8_t) {
  for (size_t i = 0; i < n; i++) out[i] = (a[3 * i] * 77 + a[3 * i + 1] * 150 + a[3 * i + 2] * 29) >> 8;
  return 0;
}

KERNEL(int_store_if_greater, int32_t, int32_t) {
  for (size_t i = 0; i < n; i++)
    if (a[i] > b[i]) out[i] = a[i] ^ b[i];
  return 0;
}

__attribute__((noinline)) static void multiply(float *restrict out, const float *a, const float *b) {
  for (int row = 0; row < 4; row++)
    for (int column = 0; column < 4; column++) {
      float sum = 0;
      for (int k = 0; k < 4; k++) sum += a[4 * row + k] * b[4 * k + column];
      out[4 * row + column] = sum;
    }
}

KERNEL(f32_small_matrices, float, float) {
  for (size_t i = 0; i + 16 <= n; i += 16) multiply(out + i, a + i, b + i);
  return 0;
}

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

KERNEL(f32_interpolate, float, float) {
  float step = 1.0f / 1024;
  for (int i = 0; i < (int)n; i++) out[i] = a[i] + (b[i] - a[i]) * (i * step);
  return 0;
}

KERNEL(f32_peak, float, float) {
  float peak = 0;
  for (size_t i = 0; i < n; i++) peak = __builtin_fmaxf(peak, __builtin_fabsf(a[i]));
  return (uint64_t)peak;
}

KERNEL(f64_quotients, double, double) {
  for (size_t i = 0; i < n; i++) out[i] = a[i] / (b[i] * b[i] + 1);
  return 0;
}

KERNEL(f32_matrix_product, float, float) {
  size_t width = n / 8;
  for (size_t row = 0; row < 8; row++) {
    for (size_t column = 0; column < width; column++) out[row * width + column] = 0;
    for (size_t k = 0; k < 8; k++)
      for (size_t column = 0; column < width; column++)
        out[row * width + column] += a[row * 8 + k] * b[k * width + column];
  }
  return 0;
}

KERNEL(int_squared_error, uint8_t, uint8_t) {
  uint32_t sum = 0;
  for (size_t i = 0; i < n; i++) sum += (a[i] - b[i]) * (a[i] - b[i]);
  return sum;
}

KERNEL(int_gain, int16_t, int16_t) {
  int16_t gain = b[0];
  for (size_t i = 0; i < n; i++) out[i] = a[i] * gain >> 16;
  return 0;
}

KERNEL(int_threshold, uint8_t, uint8_t) {
  uint8_t level = b[0];
  for (size_t i = 0; i < n; i++) out[i] = a[i] > level ? 255 : 0;
  return 0;
}

KERNEL(int_expand_colours, uint32_t, uint16_t) {
  for (size_t i = 0; i < n; i++)
    out[i] = 0xff000000u | (a[i] & 0xf800) << 8 | (a[i] & 0x7e0) << 5 | (a[i] & 0x1f) << 3;
  return 0;
}

KERNEL(int_blur, uint8_t, uint8_t) {
  for (size_t i = 0; i < n; i++) out[i] = (a[i] + 2 * a[i + 1] + a[i + 2] + 2) >> 2;
  return 0;
}

KERNEL(int_any_negative, int32_t, int32_t) {
  int found = 0;
  for (size_t i = 0; i < n; i++)
    if ((a[i] & b[i]) < 0) found = 1;
  return found;
}

KERNEL(int_last_digits, uint32_t, uint32_t) {
  for (size_t i = 0; i < n; i++) out[i] = a[i] % 10;
  return 0;
}
