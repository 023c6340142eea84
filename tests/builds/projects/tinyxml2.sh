# SOURCE: debian tinyxml2
# CMake and C++, with a shared library.
CXX=quillon-cxx cmake -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo -DBUILD_SHARED_LIBS=ON
cmake --build build -j2
mkdir -p resources/out
says '100% tests passed' ctest --test-dir build --no-tests=error
