# A user's project, which scripts/test-packages copies out of the checkout with examples/dpp.cpp.
cmake_minimum_required(VERSION 4.4)
project(consumer LANGUAGES CXX)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(tractate GIT_REPOSITORY ${REPOSITORY} GIT_TAG ${COMMIT})
  FetchContent_MakeAvailable(tractate)
else()
  find_package(tractate 0.1 REQUIRED)
endif()

add_executable(consumer dpp.cpp)
target_link_libraries(consumer PRIVATE tractate::dpp)
