/* Kernels that were written after the vectorisers were tuned. */
#include "kernel.h"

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
