cmake_minimum_required(VERSION 3.25)
project(KerfDeviceExample LANGUAGES CXX)

find_package(Kerf REQUIRED)
add_executable(relu_device relu_device.cpp)
target_link_libraries(relu_device PRIVATE Kerf::engine)
