/* Compresses with every match finder, with a dictionary and as a stream, and decompresses. */
#include "workload.h"
#define ZSTD_STATIC_LINKING_ONLY
#include "zstd.h"

enum { SIZE = 600000, DICTIONARY = 30000 };
static unsigned char plain[SIZE], packed[2 * SIZE], unpacked[SIZE];
static ZSTD_CCtx *encoder;
static ZSTD_DCtx *decoder;

static size_t checked(size_t result) {
  CHECK(!ZSTD_isError(result));
  return result;
}

static void set(ZSTD_cParameter parameter, int value) { checked(ZSTD_CCtx_setParameter(encoder, parameter, value)); }

static void there_and_back(const unsigned char *data, size_t length) {
  size_t size = checked(ZSTD_compress2(encoder, packed, sizeof packed, data, length));
  mix_bytes(packed, size);
  for (int repeat = 0; repeat < 3; repeat++) CHECK(ZSTD_decompressDCtx(decoder, unpacked, SIZE, packed, size) == length);
  CHECK(!memcmp(data, unpacked, length));
}

static void stream(void) {
  ZSTD_outBuffer out = {packed, sizeof packed, 0};
  for (size_t at = 0; at < SIZE; at += 5000) {
    ZSTD_inBuffer in = {plain + at, 5000, 0};
    ZSTD_EndDirective then = at + 5000 == SIZE ? ZSTD_e_end : at % 100000 ? ZSTD_e_continue : ZSTD_e_flush;
    checked(ZSTD_compressStream2(encoder, &out, &in, then));
  }
  mix_bytes(packed, out.pos);
  ZSTD_inBuffer in = {packed, 0, 0};
  ZSTD_outBuffer restored = {unpacked, SIZE, 0};
  while (in.size < out.pos) {
    in.size = in.size + 999 < out.pos ? in.size + 999 : out.pos;
    checked(ZSTD_decompressStream(decoder, &restored, &in));
  }
  CHECK(restored.pos == SIZE && !memcmp(plain, unpacked, SIZE));
}

static void run_round(void) {
  fill_sample(plain, SIZE, 1);
  encoder = ZSTD_createCCtx();
  decoder = ZSTD_createDCtx();
  set(ZSTD_c_checksumFlag, 1);
  static const int levels[] = {-3, 1, 3, 5, 7, 9};
  for (size_t i = 0; i < COUNT(levels); i++) {
    set(ZSTD_c_compressionLevel, levels[i]);
    there_and_back(plain, SIZE);
  }
  end_phase("levels");
  for (int strategy = ZSTD_btlazy2; strategy <= ZSTD_btultra2; strategy++) {
    set(ZSTD_c_strategy, strategy);
    there_and_back(plain, 50000);
  }
  end_phase("trees");
  set(ZSTD_c_strategy, 0);
  set(ZSTD_c_compressionLevel, 3);
  set(ZSTD_c_windowLog, 17);
  set(ZSTD_c_enableLongDistanceMatching, ZSTD_ps_enable);
  stream();
  end_phase("stream");
  checked(ZSTD_CCtx_reset(encoder, ZSTD_reset_session_and_parameters));
  set(ZSTD_c_compressionLevel, 6);
  checked(ZSTD_CCtx_loadDictionary(encoder, plain, DICTIONARY));
  checked(ZSTD_DCtx_loadDictionary(decoder, plain, DICTIONARY));
  for (size_t i = 1; i <= 40; i++) there_and_back(plain + DICTIONARY + i * 5000, i * 100);
  end_phase("dictionary");
  ZSTD_freeCCtx(encoder);
  ZSTD_freeDCtx(decoder);
}
