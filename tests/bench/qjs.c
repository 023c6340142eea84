/* Runs JavaScript that uses objects, closures, strings, regular expressions, big integers and generators. */
#include "quickjs.h"
#include "workload.h"

static const char *const scripts[][2] = {
    {"arithmetic",
     "const sieve = new Uint8Array(60000); let count = 0, angle = 0;"
     "for (let i = 2; i < sieve.length; i++) if (!sieve[i]) {"
     "  count++; angle += Math.sqrt(i) / (1 + i % 7);"
     "  for (let j = 2 * i; j < sieve.length; j += i) sieve[j] = 1; }"
     "const fib = n => n < 2 ? n : fib(n - 1) + fib(n - 2);"
     "[count, angle.toFixed(6), fib(22)].join()"},
    {"objects",
     "class Tree { constructor(depth) { this.children = depth ? [new Tree(depth - 1), new Tree(depth - 1)] : []; }"
     "  get size() { return this.children.reduce((sum, child) => sum + child.size, 1); }"
     "  *walk() { yield this; for (const child of this.children) yield* child.walk(); } }"
     "const tree = new Tree(10); let failures = 0;"
     "for (const { children: [first] } of tree.walk()) try { first.size; } catch { failures++; }"
     "`${tree.size} ${failures}`"},
    {"text",
     "const counts = new Map();"
     "for (const [word] of text.matchAll(/[a-z]+(?=[ .@])/g)) counts.set(word, (counts.get(word) ?? 0) + 1);"
     "const rows = [...counts].sort((a, b) => b[1] - a[1] || (a[0] < b[0] ? -1 : 1))"
     "  .map(([word, count]) => ({ word: word.toUpperCase(), share: count / counts.size }));"
     "JSON.stringify(JSON.parse(JSON.stringify(rows))) + text.replace(/(\\d+)-/g, (_, n) => (+n).toString(36))"},
    {"bigint",
     "let product = 1n, mixed = 0n;"
     "for (let i = 1n; i < 900n; i++) { product *= i; mixed ^= product % (2n ** 127n - 1n); }"
     "String(product / 3n ** 200n) + mixed.toString(16)"},
};

static void run_round(void) {
  static unsigned char text[40000];
  fill_sample(text, sizeof text, 0);
  JSRuntime *runtime = JS_NewRuntime();
  for (size_t i = 0; i < COUNT(scripts); i++) {
    JSContext *context = JS_NewContext(runtime);
    JSValue global = JS_GetGlobalObject(context);
    JS_SetPropertyStr(context, global, "text", JS_NewStringLen(context, (const char *)text, sizeof text));
    JSValue result = JS_Eval(context, scripts[i][1], strlen(scripts[i][1]), scripts[i][0], JS_EVAL_TYPE_GLOBAL);
    CHECK(!JS_IsException(result));
    size_t size;
    const char *printed = JS_ToCStringLen(context, &size, result);
    mix_bytes(printed, size);
    JS_FreeCString(context, printed);
    JS_FreeValue(context, result);
    JS_FreeValue(context, global);
    JS_FreeContext(context);
    end_phase(scripts[i][0]);
  }
  JS_FreeRuntime(runtime);
}
