/* Encodes a picture with and without loss, and decodes it, also at another size. */
#include "src/webp/decode.h"
#include "src/webp/encode.h"
#include "workload.h"

enum { WIDTH = 320, HEIGHT = 240 };
static uint8_t pixels[HEIGHT][WIDTH][4];

/* Gradients under discs, with noise in one half. */
static void paint(void) {
  for (int y = 0; y < HEIGHT; y++)
    for (int x = 0; x < WIDTH; x++) {
      uint8_t noise = x < WIDTH / 2 ? (uint8_t)random_below(12) : 0;
      memcpy(pixels[y][x], (uint8_t[]){x / 2 + noise, y + noise, (x ^ y) & 0xe0, 255 - y / 4}, 4);
    }
  for (int disc = 0; disc < 40; disc++) {
    int cx = (int)random_below(WIDTH), cy = (int)random_below(HEIGHT), radius = 4 + (int)random_below(30);
    uint32_t colour = random_below(1 << 24);
    for (int y = 0; y < HEIGHT; y++)
      for (int x = cx > radius ? cx - radius : 0; x < WIDTH && x < cx + radius; x++)
        if ((x - cx) * (x - cx) + (y - cy) * (y - cy) < radius * radius) memcpy(pixels[y][x], &colour, 3);
  }
}

static void decode(const uint8_t *file, size_t size, int scaled_width) {
  WebPDecoderConfig config;
  CHECK(WebPInitDecoderConfig(&config));
  config.output.colorspace = MODE_RGBA;
  config.options.use_scaling = scaled_width != WIDTH;
  config.options.scaled_width = scaled_width;
  CHECK(WebPDecode(file, size, &config) == VP8_STATUS_OK);
  mix_bytes(config.output.u.RGBA.rgba, config.output.u.RGBA.size);
  WebPFreeDecBuffer(&config.output);
}

static void run_round(void) {
  paint();
  for (int lossless = 0; lossless < 2; lossless++) {
    uint8_t *file;
    size_t size = lossless ? WebPEncodeLosslessRGBA(pixels[0][0], WIDTH, HEIGHT, 4 * WIDTH, &file)
                           : WebPEncodeRGBA(pixels[0][0], WIDTH, HEIGHT, 4 * WIDTH, 80, &file);
    CHECK(size > 0);
    mix_bytes(file, size);
    for (int width = 120; width < 700; width += 100) decode(file, size, width);
    WebPFree(file);
    end_phase(lossless ? "lossless" : "lossy");
  }
}
