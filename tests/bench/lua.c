/* Runs scripts that cover the interpreter, the collector, the compiler and the standard libraries. */
#include "lauxlib.h"
#include "lua.h"
#include "lualib.h"
#include "workload.h"

static const char *const scripts[][2] = {
    {"integers",
     "local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end\n"
     "local sieve, primes, bits = {}, 0, 1\n"
     "for i = 2, 60000 do if not sieve[i] then primes = primes + 1\n"
     "  for j = i * i, 60000, i do sieve[j] = true end end end\n"
     "for i = 1, 100000 do bits = (bits << 5 ~ bits >> 3 ~ i) + i // 7 - i % -13 & ~(i | 256) end\n"
     "mix(fib(24), primes, bits, math.mininteger // -1, math.ult(1, -1))"},
    {"floats",
     "local inside, sum = 0, 0.0\n"
     "for y = -1, 1, 1 / 32 do for x = -2, 1, 1 / 32 do\n"
     "  local a, b, n = 0.0, 0.0, 0\n"
     "  while n < 50 and a * a + b * b <= 4 do a, b, n = a * a - b * b + x, 2 * a * b + y, n + 1 end\n"
     "  inside = inside + n end end\n"
     "math.randomseed(42)\n"
     "for i = 1, 10000 do sum = sum + math.sin(i) * math.sqrt(i) + i ^ 0.3 % 1.5 + math.floor(math.random() * 9) end\n"
     "mix(inside, ('%.17g %a'):format(sum, sum), math.tointeger(2 ^ 53), 1e308 * 10, 3 < 3.5, -7 // 2.0)"},
    {"strings",
     "local words = {}\n"
     "for i = 1, 5000 do words[i] = ('%s%d=%x'):format(string.char(97 + i % 26):rep(i % 7 + 1), i, i * 7919) end\n"
     "local text = table.concat(words, ' ')\n"
     "for key, value in text:gmatch('(%a+)%d+=(%x+)') do mix(#key + tonumber(value, 16)) end\n"
     "mix(text:gsub('%f[%w]%l+', string.upper)) mix(text:reverse():find('%b1=', 1000))\n"
     "for i = 1, 2000 do mix(string.unpack('<i3dz', string.pack('<i3dz', -i, i / 3, words[i]))) end\n"
     "for _, code in utf8.codes(utf8.char(72, 228, 8364, 128512):rep(200)) do mix(code) end"},
    {"tables",
     "local function tree(depth) return depth == 0 and {} or {tree(depth - 1), tree(depth - 1)} end\n"
     "local function size(t) return t[1] and 1 + size(t[1]) + size(t[2]) or 1 end\n"
     "for _, mode in ipairs{'generational', 'incremental'} do collectgarbage(mode)\n"
     "  for i = 1, 8 do mix(size(tree(10))) end end\n"
     "local list, map, total = {}, {}, 0\n"
     "for i = 1, 10000 do list[i] = i * 7919 % 10007 map['k' .. list[i]] = i end\n"
     "table.sort(list, function(a, b) return a > b end)\n"
     "for i = 1, 20 do table.insert(list, i, table.remove(list)) end\n"
     "for key, value in pairs(map) do total = total + #key * value end\n"
     "local weak, freed = setmetatable({}, {__mode = 'k'}), 0\n"
     "for i = 1, 500 do weak[setmetatable({}, {__gc = function() freed = freed + 1 end})] = i end\n"
     "collectgarbage() collectgarbage() mix(total, freed, table.unpack(list, 1, 50))"},
    {"objects",
     "local V = {} V.__index = V\n"
     "local function new(x, y) return setmetatable({x = x, y = y}, V) end\n"
     "function V.__add(a, b) return new(a.x + b.x, a.y + b.y) end\n"
     "function V.__lt(a, b) return a:norm() < b:norm() end\n"
     "function V:norm() return self.x * self.x + self.y * self.y end\n"
     "function V:__close() mix(self.x) end\n"
     "local function count(...) return select('#', ...) + select(-1, ...) end\n"
     "local at <close> = new(3, 4) local sum = at\n"
     "for i = 1, 15000 do local step = new(i % 5, count(i, 1)) if step < at then sum = sum + step end end\n"
     "mix(sum:norm())"},
    {"control",
     "local squares = coroutine.wrap(function() for i = 1, 15000 do coroutine.yield(i * i) end end)\n"
     "for square in squares do mix(square) end\n"
     "for i = 1, 3000 do mix(pcall(function() if i % 3 == 0 then error('bad ' .. i) end\n"
     "  return i % 3 == 1 and {} + i or i end)) end\n"
     "mix(xpcall(error, debug.traceback, 'trace'))"},
    {"compiler",
     "local lines = {'local t, s = {}, 0'}\n"
     "for i = 1, 200 do lines[i + 1] = ('if s %% 3 ~= %d and not t[%d] then s = s + %d * 2 else\\n'\n"
     "  .. 'repeat t[#t + 1] = function() return s, \"x\" end until true end'):format(i % 3, i, i) end\n"
     "local source = table.concat(lines, '\\n') .. ' return s, #t'\n"
     "for i = 1, 10 do local code = string.dump(assert(load(source, '=made'))) mix(code, load(code)()) end\n"
     "mix(load('x = = 1', '=broken'))"},
};

static int mix_values(lua_State *state) {
  for (int i = 1, count = lua_gettop(state); i <= count; i++) {
    if (lua_isinteger(state, i)) {
      mix((uint64_t)lua_tointeger(state, i));
    } else {
      size_t size;
      const char *text = luaL_tolstring(state, i, &size);
      mix_bytes(text, size);
      lua_pop(state, 1);
    }
  }
  return 0;
}

static void run_round(void) {
  lua_State *state = luaL_newstate();
  luaL_openlibs(state);
  lua_register(state, "mix", mix_values);
  for (size_t i = 0; i < COUNT(scripts); i++) {
    const char *name = scripts[i][0], *source = scripts[i][1];
    if (luaL_loadbuffer(state, source, strlen(source), name) || lua_pcall(state, 0, 0, 0)) {
      fprintf(stderr, "%s\n", lua_tostring(state, -1));
      exit(1);
    }
    end_phase(name);
  }
  lua_close(state);
}
