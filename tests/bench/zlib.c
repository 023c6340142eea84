/* Deflates and inflates at several levels, strategies and framings, whole and in small pieces. */
#include "workload.h"
#include "zlib.h"

enum { SIZE = 200000 };
static unsigned char plain[SIZE], packed[2 * SIZE], unpacked[SIZE + 4096];

static void stream(int level, int strategy, int window, unsigned piece) {
  z_stream z = {0};
  CHECK(deflateInit2(&z, level, Z_DEFLATED, window, 8, strategy) == Z_OK);
  if (window < 0) CHECK(deflateSetDictionary(&z, plain + SIZE / 2, 2000) == Z_OK);
  z.next_in = plain;
  z.next_out = packed;
  z.avail_out = sizeof packed;
  for (unsigned step = 0; z.total_in + piece < SIZE - 2000; step++) {
    z.avail_in = piece;
    CHECK(deflate(&z, step % 16 == 15 ? Z_SYNC_FLUSH : Z_NO_FLUSH) == Z_OK);
  }
  z.avail_in = (uInt)(plain + SIZE - z.next_in);
  CHECK(deflate(&z, Z_FINISH) == Z_STREAM_END);
  uInt size = (uInt)z.total_out;
  mix_bytes(packed, size);
  CHECK(deflateEnd(&z) == Z_OK);

  CHECK(inflateInit2(&z, window) == Z_OK);
  if (window < 0) CHECK(inflateSetDictionary(&z, plain + SIZE / 2, 2000) == Z_OK);
  z.next_in = packed;
  z.avail_in = size;
  z.next_out = unpacked;
  int status;
  do {
    z.avail_out = piece;
    status = inflate(&z, Z_NO_FLUSH);
  } while (status == Z_OK);
  CHECK(status == Z_STREAM_END && z.total_out == SIZE && !memcmp(plain, unpacked, SIZE));
  CHECK(inflateEnd(&z) == Z_OK);
}

static void run_round(void) {
  fill_sample(plain, SIZE, 1);
  for (int level = 0; level <= 9; level += 3) {
    uLongf size = sizeof packed, restored = SIZE;
    CHECK(compress2(packed, &size, plain, SIZE, level) == Z_OK);
    mix_bytes(packed, size);
    CHECK(uncompress(unpacked, &restored, packed, size) == Z_OK && !memcmp(plain, unpacked, SIZE));
    packed[size / 2] ^= 0x55;
    mix((uint64_t)uncompress(unpacked, &restored, packed, size));
  }
  end_phase("levels");

  stream(1, Z_DEFAULT_STRATEGY, 15 + 16, 4096);
  stream(5, Z_FILTERED, -15, 1000);
  stream(4, Z_FIXED, 10, 100);
  stream(6, Z_RLE, 15, 4096);
  stream(6, Z_HUFFMAN_ONLY, 12, 3000);
  end_phase("streams");

  for (unsigned split = 1; split < SIZE; split *= 5) {
    mix(crc32_combine(crc32(0, plain, split), crc32(0, plain + split, SIZE - split), SIZE - split));
    mix(adler32_combine(adler32(1, plain, split), adler32(1, plain + split, SIZE - split), SIZE - split));
  }
  end_phase("sums");
}
