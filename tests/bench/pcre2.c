/* Compiles patterns that use much of Perl's syntax, and runs them through both matchers. */
#include "pcre2.h"
#include "workload.h"

enum { SIZE = 60000 };
static unsigned char text[SIZE], replaced[8 * SIZE];

static const char *const patterns[] = {
    "[a-z]+@[a-z]+",
    "(?i)\\b(QUI|TER|CON)(\\w*?)ING\\b",
    "(?<number>\\d{2,4})-(?=[a-m])",
    "(\\w{2,3})\\1",
    "(?m)^\\w+(?: \\w+){2}",
    "(?<=\\.)(?>an|re|st)++(?!o)\\S*",
    "\\b((\\w)(?:(?1)|\\w?)\\2)\\b",
    "(ma)?the(?(1)ex|(?:ul|de))",
    "\\d+(*SKIP)(*FAIL)|ph\\Klo",
    "(*UTF)(*UCP)\\p{Nd}\\X[^\\P{Ll}\\x{100}-\\x{2000}]{3}",
    "(?x) (?| (an) ter | (lo) qui ) [[:alpha:]]{0,5} \\h",
    "a{3,1}",
    "(unclosed[a-",
};

static void scan(const pcre2_code *code, int use_dfa) {
  pcre2_match_data *match = pcre2_match_data_create(8, NULL);
  PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(match), at = 0;
  int workspace[1000], found;
  do {
    found = use_dfa ? pcre2_dfa_match(code, text, SIZE / 2, at, PCRE2_NO_UTF_CHECK, match, NULL, workspace, COUNT(workspace))
                    : pcre2_match(code, text, SIZE, at, PCRE2_NO_UTF_CHECK, match, NULL);
    mix((uint64_t)found);
    if (found > 0) {
      mix_bytes(bounds, 2 * (size_t)found * sizeof *bounds);
      at = bounds[1];
    }
  } while (found > 0);
  pcre2_match_data_free(match);
}

static void run_round(void) {
  fill_sample(text, SIZE, 0);
  for (size_t i = 0; i < COUNT(patterns); i++) {
    int error;
    PCRE2_SIZE offset, size = sizeof replaced;
    pcre2_code *code = NULL;
    for (int repeat = 0; repeat < 200; repeat++) {
      pcre2_code_free(code);
      code = pcre2_compile((PCRE2_SPTR)patterns[i], PCRE2_ZERO_TERMINATED, 0, &error, &offset, NULL);
    }
    if (code) {
      scan(code, 0);
      scan(code, 1);
      CHECK(pcre2_substitute(code, text, SIZE, 0, PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_EXTENDED, NULL, NULL,
                             (PCRE2_SPTR) "<\\U$0>", PCRE2_ZERO_TERMINATED, replaced, &size) >= 0);
      pcre2_code_free(code);
    } else {
      size = (size_t)pcre2_get_error_message(error, replaced, size);
      mix(offset);
    }
    mix_bytes(replaced, size);
    end_phase(patterns[i]);
  }
}
