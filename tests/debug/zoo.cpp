#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

extern "C" void probe();
volatile int three = 3;

namespace zoo {
enum class Diet : unsigned char { Plants = 200, Meat };

struct Tagged {
    int tag = 7;
};

class Animal : public virtual Tagged {
public:
    static constexpr int max_legs = 8;
    static int count;
    Animal(int legs, Diet diet) : legs(legs), diet(diet) { count++; }
    virtual ~Animal() = default;
    virtual int noise(int times) const = 0;

protected:
    int legs;
    Diet diet;
};
int Animal::count = 0;

class Dog final : public Animal {
    long tricks = 12;

public:
    Dog() : Animal(4, Diet::Meat) {}
    __attribute__((noinline)) int noise(int times) const override {
        int barks = times * legs;
        probe();
        return barks + tricks + times;
    }
};

template <typename T, int N> struct Pen {
    T places[N];
    T total(T start) const {
        T sum = start;
        for (int i = 0; i < N; i++)
            sum += places[i];
        probe();
        return sum;
    }
};
} // namespace zoo

using namespace zoo;

__attribute__((noinline)) std::string label(std::string name, const std::vector<int> &ages) {
    std::string result = name + "!";
    int oldest = ages.back();
    probe();
    if (oldest > three)
        throw std::runtime_error(result);
    return result;
}

int main() {
    Dog dog;
    Animal &animal = dog;
    int noise = animal.noise(three);
    Pen<short, 3> pen{{1, 2, (short)three}};
    auto feed = [&pen, noise](int extra) {
        int portions = pen.total(extra) + noise;
        probe();
        return portions;
    };
    int fed = feed(three + 7);
    try {
        label("rex", {1, 5});
    } catch (const std::exception &error) {
        int length = std::string(error.what()).size();
        probe();
        std::printf("%d %d %d\n", noise, fed, length);
    }
}
