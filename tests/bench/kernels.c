/* Loop kernels: matrices, stencils, dynamic programming and byte processing. Each is compiled without knowing its
   sizes or its callers, and takes about as long as the others. */
#include "workload.h"

#define KERNEL __attribute__((noinline))

enum { SIDE = 128, CELLS = SIDE * SIDE, BYTES = 1 << 16 };
static double first[CELLS], second[CELLS], third[CELLS];
static int numbers[CELLS];
static unsigned char text[BYTES], output[2 * BYTES];

KERNEL void multiply(double *product, const double *a, const double *b, int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
      product[i * n + j] = sum;
    }
}

KERNEL void eliminate(double *a, int n) {
  for (int k = 0; k < n; k++)
    for (int i = k + 1; i < n; i++) {
      a[i * n + k] /= a[k * n + k];
      for (int j = k + 1; j < n; j++) a[i * n + j] -= a[i * n + k] * a[k * n + j];
    }
}

KERNEL void relax(double *to, const double *from, int n) {
  for (int i = 1; i < n - 1; i++)
    for (int j = 1; j < n - 1; j++)
      to[i * n + j] = 0.25 * (from[(i - 1) * n + j] + from[(i + 1) * n + j] + from[i * n + j - 1] + from[i * n + j + 1]);
}

KERNEL void blur(unsigned char *to, const unsigned char *from, int width, int height) {
  static const int weights[3][3] = {{1, 2, 1}, {2, 4, 2}, {1, 2, 1}};
  for (int y = 1; y < height - 1; y++)
    for (int x = 1; x < width - 1; x++) {
      int sum = 0;
      for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++) sum += weights[dy + 1][dx + 1] * from[(y + dy) * width + x + dx];
      to[y * width + x] = (unsigned char)(sum >> 4);
    }
}

static int least(int a, int b) { return a < b ? a : b; }

KERNEL int edit_distance(int *row, const unsigned char *a, const unsigned char *b, int n) {
  for (int j = 0; j <= n; j++) row[j] = j;
  for (int i = 1; i <= n; i++) {
    int diagonal = row[0];
    row[0] = i;
    for (int j = 1; j <= n; j++) {
      int above = row[j];
      row[j] = least(least(above, row[j - 1]) + 1, diagonal + (a[i - 1] != b[j - 1]));
      diagonal = above;
    }
  }
  return row[n];
}

KERNEL int knapsack(int *best, const unsigned char *items, int count, int capacity) {
  for (int room = 0; room <= capacity; room++) best[room] = 0;
  for (int item = 0; item < count; item++) {
    int weight = items[2 * item], value = items[2 * item + 1];
    for (int room = capacity; room >= weight; room--) {
      int with = best[room - weight] + value;
      best[room] = with > best[room] ? with : best[room];
    }
  }
  return best[capacity];
}

KERNEL void shortest_paths(int *length, int n) {
  for (int k = 0; k < n; k++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) length[i * n + j] = least(length[i * n + j], length[i * n + k] + length[k * n + j]);
}

KERNEL size_t base64(unsigned char *to, const unsigned char *from, size_t size) {
  static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  size_t written = 0;
  for (size_t at = 0; at + 3 <= size; at += 3) {
    uint32_t group = (uint32_t)(from[at] << 16 | from[at + 1] << 8 | from[at + 2]);
    for (int shift = 18; shift >= 0; shift -= 6) to[written++] = (unsigned char)digits[group >> shift & 63];
  }
  return written;
}

KERNEL void count_bytes(int *counts, const unsigned char *bytes, size_t size) {
  for (int value = 0; value < 256; value++) counts[value] = 0;
  for (size_t at = 0; at < size; at++) counts[bytes[at]]++;
}

KERNEL size_t shout(unsigned char *to, const unsigned char *from, size_t size) {
  size_t spaces = 0;
  for (size_t at = 0; at < size; at++) {
    to[at] = from[at] >= 'a' && from[at] <= 'z' ? from[at] - 32 : from[at];
    spaces += from[at] == ' ';
  }
  return spaces;
}

static void run_round(void) {
  fill_sample(text, BYTES, 0);
  for (int at = 0; at < CELLS; at++) first[at] = random_below(16), second[at] = random_below(16);
  multiply(third, first, second, SIDE - 1);
  mix_bytes(third, sizeof third);
  for (int turn = 0; turn < 6; turn++) {
    for (int at = 0; at < CELLS; at++) third[at] = first[at] + (at % (SIDE + 1) ? 0 : 4000);
    eliminate(third, SIDE);
  }
  mix_bytes(third, sizeof third);
  end_phase("matrices");

  for (int turn = 0; turn < 100; turn++) relax(second, first, SIDE), relax(first, second, SIDE);
  mix_bytes(first, sizeof first);
  for (int turn = 0; turn < 20; turn++) blur(output, text, 256 - turn, 256);
  mix_bytes(output, BYTES);
  end_phase("stencils");

  mix((uint64_t)edit_distance(numbers, text, text + 9000, 1300));
  mix((uint64_t)knapsack(numbers, text, 400, 10000));
  for (int at = 0; at < CELLS; at++) numbers[at] = 1 + (int)random_below(1000);
  shortest_paths(numbers, SIDE);
  mix_bytes(numbers, sizeof numbers);
  end_phase("dynamic-programming");

  for (int turn = 0; turn < 60; turn++) {
    mix(base64(output, text + turn, BYTES - 100));
    count_bytes(numbers, output, BYTES);
    mix((uint64_t)numbers['A' + turn]);
    mix(shout(output, text + turn, BYTES - 100));
  }
  mix_bytes(output, sizeof output);
  end_phase("bytes");
}
