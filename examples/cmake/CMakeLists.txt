# cmake -S examples/cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(plan CXX)

find_package(PkgConfig REQUIRED)
pkg_check_modules(hexbridge REQUIRED IMPORTED_TARGET hexbridge)

add_executable(plan plan.cpp)
target_compile_features(plan PRIVATE cxx_std_17)
target_link_libraries(plan PRIVATE PkgConfig::hexbridge)
