# SOURCE: debian cjson
# CMake and C, which probes for many flags.
CC=quillon-cc cmake -B build -DCMAKE_BUILD_TYPE=Release -DENABLE_CJSON_UTILS=ON -DCMAKE_C_FLAGS=-w
cmake --build build -j2
says '100% tests passed' ctest --test-dir build --no-tests=error
