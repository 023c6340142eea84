/* Compresses with both block sorters and decompresses with both decoders. */
#include "bzlib.h"
#include "workload.h"

enum { SIZE = 240000 };
static char plain[SIZE], packed[2 * SIZE], unpacked[SIZE];

static void there_and_back(unsigned length, int block_size, int work_factor, int small) {
  unsigned size = sizeof packed, restored = SIZE;
  CHECK(BZ2_bzBuffToBuffCompress(packed, &size, plain, length, block_size, 0, work_factor) == BZ_OK);
  mix_bytes(packed, size);
  CHECK(BZ2_bzBuffToBuffDecompress(unpacked, &restored, packed, size, small, 0) == BZ_OK);
  CHECK(restored == length && !memcmp(plain, unpacked, length));
  packed[size / 8] ^= 0x10;
  mix((uint64_t)BZ2_bzBuffToBuffDecompress(unpacked, &restored, packed, size, small, 0));
}

static void through_file(int length) {
  FILE *file = tmpfile();
  CHECK(file);
  int status, read = 0;
  BZFILE *stream = BZ2_bzWriteOpen(&status, file, 1, 0, 0);
  for (int at = 0; at < length; at += 1000) BZ2_bzWrite(&status, stream, plain + at, 1000);
  unsigned in, out;
  BZ2_bzWriteClose(&status, stream, 0, &in, &out);
  CHECK(status == BZ_OK);
  mix(out);
  rewind(file);
  stream = BZ2_bzReadOpen(&status, file, 0, 0, NULL, 0);
  while (status == BZ_OK) read += BZ2_bzRead(&status, stream, unpacked + read, 777);
  CHECK(status == BZ_STREAM_END && read == length && !memcmp(plain, unpacked, length));
  BZ2_bzReadClose(&status, stream);
  fclose(file);
}

static void run_round(void) {
  fill_sample((unsigned char *)plain, SIZE, 1);
  there_and_back(SIZE, 3, 30, 0);
  end_phase("main-sort");
  there_and_back(SIZE / 2, 1, 30, 1);
  end_phase("small-decoder");
  through_file(40000);
  end_phase("file");
  /* A short period defeats the main sort. */
  for (int at = 97; at < 20000; at++) plain[at] = plain[at - 97];
  there_and_back(20000, 1, 1, 0);
  end_phase("fallback-sort");
}
