cmake_minimum_required(VERSION 3.25)
project(KerfDeviceExample LANGUAGES CXX)

find_package(Kerf REQUIRED)
add_library(relu_device MODULE relu_device.cpp)
target_link_libraries(relu_device PRIVATE Kerf::plugin)
