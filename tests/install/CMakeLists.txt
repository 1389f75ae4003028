# A user's CMake project.
cmake_minimum_required(VERSION 3.13)
project(user C CXX)
find_package(millrace 1.0 REQUIRED)

add_executable(train-c train.c)
add_executable(train-cc train.cc)
target_link_libraries(train-c PRIVATE millrace::millrace)
target_link_libraries(train-cc PRIVATE millrace::millrace)
