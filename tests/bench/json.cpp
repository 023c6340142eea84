// Builds, prints, parses, patches and converts JSON documents, and searches them with <regex>.
#include <map>
#include <nlohmann/json.hpp>
#include <regex>
#include <sstream>

#include "workload.h"

using nlohmann::json;

struct Part {
  std::string name;
  std::vector<double> sizes;
  std::map<std::string, int> stock;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Part, name, sizes, stock)

template <class Bytes> static void mix_all(const Bytes &bytes) { mix_bytes(bytes.data(), bytes.size()); }

static std::string prose(20000, ' ');

static std::string phrase(uint32_t length) { return prose.substr(random_below(19000), length); }

static json random_value(int depth) {
  switch (random_below(depth ? 9 : 6)) {
  case 0: return nullptr;
  case 1: return random_below(2) == 1;
  case 2: return -int64_t(random_below(1u << 31)) * 1000;
  case 3: return random_below(1000000) / 997.0;
  case 4: return phrase(12) + "\t\"\u00e9\u20ac";
  case 5: return Part{phrase(8), {1.5, random_below(99) * 1e-9}, {{"here", int(random_below(50))}}};
  case 6: {
    json array = json::array();
    for (uint32_t n = random_below(8); n--;) array.push_back(random_value(depth - 1));
    return array;
  }
  default: {
    json object = json::object();
    for (uint32_t n = random_below(7); n--;) object.emplace("k" + phrase(5), random_value(depth - 1));
    return object;
  }
  }
}

static void run_round() {
  fill_sample(reinterpret_cast<unsigned char *>(prose.data()), prose.size(), 0);
  json document;
  for (int i = 0; i < 900; i++) document.push_back(random_value(4));
  std::string text = document.dump();
  mix_all(text);
  CHECK(json::parse(text) == document);
  std::stringstream stream(document.dump(2, ' ', true));
  json reread;
  stream >> reread;
  CHECK(reread == document);
  end_phase("text");

  mix_all(json::to_cbor(document));
  CHECK(json::from_cbor(json::to_cbor(document)) == document);
  CHECK(json::from_msgpack(json::to_msgpack(document)) == document);
  end_phase("binary");

  for (int i = 0; i < 100; i++) reread[random_below(900)] = document[i];
  json patch = json::diff(document, reread);
  mix_all(patch.dump());
  CHECK(document.patch(patch) == reread);
  mix_all(document.flatten().dump());
  end_phase("patch");

  for (const json &item : document) {
    try {
      mix_all(item.get<Part>().name);
    } catch (const json::out_of_range &error) {
      mix(error.id);
    } catch (const std::exception &error) {
      mix_all(std::string(error.what()));
    }
  }
  for (uint32_t length = 1; length < 600; length += 3) {
    try {
      mix(json::parse(text.substr(0, length)).size());
    } catch (const json::parse_error &error) {
      mix(error.byte);
    }
  }
  end_phase("exceptions");

  for (const char *pattern : {R"([a-z]+@[a-z]+)", R"(\b(qui|ter)(\w*?)ing\b)", R"((\d{2,4})-(?=[a-m]))", R"((\w\w)\1)", "(a[b"}) {
    try {
      std::regex regex(pattern, std::regex::icase);
      for (std::sregex_iterator match(prose.begin(), prose.end(), regex), end; match != end; ++match) mix(match->position());
      mix_all(std::regex_replace(prose, regex, "<$1>"));
    } catch (const std::regex_error &error) {
      mix(error.code());
    }
  }
  end_phase("regex");
}
