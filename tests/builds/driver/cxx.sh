# C++, by the suffix or by the program's name.
cat > a.cpp <<'END'
#include <cstdio>
#include <stdexcept>
int main() { try { throw std::runtime_error("caught"); } catch (const std::exception &e) { puts(e.what()); } }
END
ln -s "$(command -v quillon-cc)" quillon-c++
quillon-cc -O2 a.cpp -o a; same caught "$(./a)"
quillon-cc -c a.cpp
./quillon-c++ a.o -o b; same caught "$(./b)"
quillon-cxx a.o -o c; same caught "$(./c)"
