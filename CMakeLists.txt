cmake_minimum_required(VERSION 4.4)
project(tractate VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "A workbench for tractable probabilistic models")

option(TRACTATE_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(TRACTATE_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(TRACTATE_PYTHON "Build the Python module; it needs nanobind" OFF)
option(TRACTATE_INSTALL "Add the rules for installing and packaging" ${PROJECT_IS_TOP_LEVEL})
option(TRACTATE_UNITY "Compile each directory as one file: quicker from cold, slower after an edit" ON)
option(TRACTATE_WERROR "Treat compiler warnings as errors" OFF)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "tractate needs GCC 16, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}. "
                      "environment.yml gets it with conda.")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_program(CCACHE ccache)
if(CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

# Each folder may include only the folders that it lists under USES.
tractate_folder(base LIBRARIES OpenMP::OpenMP_CXX ZLIB::ZLIB Threads::Threads nlohmann_json::nlohmann_json)
include(cmake/mpi.cmake)
tractate_folder(algebra USES base tractate::flint)
tractate_folder(circuits USES algebra LIBRARIES OpenMP::OpenMP_CXX tractate::z3 tractate::highway
                                               nlohmann_json::nlohmann_json)
tractate_folder(learning USES base LIBRARIES nlohmann_json::nlohmann_json)
tractate_folder(pgc USES circuits LIBRARIES tractate::highway)
tractate_folder(dpp USES pgc learning
                LIBRARIES tractate::openblas tractate::highway nlohmann_json::nlohmann_json)
tractate_folder(tensor WITHOUT exact USES learning
                LIBRARIES OpenMP::OpenMP_CXX tractate::highway nlohmann_json::nlohmann_json ZLIB::ZLIB)
include(cmake/cuda.cmake)
tractate_folder(constraints USES circuits LIBRARIES tractate::z3)
tractate_folder(neurosymbolic USES tensor constraints)
tractate_folder(figures USES base LIBRARIES PNG::PNG)
tractate_folder(tensor/exact USES tensor circuits)
tractate_folder(checker LIBRARIES Boost::headers nlohmann_json::nlohmann_json OpenSSL::Crypto)
tractate_folder(expressiveness USES dpp checker
                LIBRARIES tractate::z3 tractate::highway nlohmann_json::nlohmann_json OpenSSL::Crypto
                          OpenMP::OpenMP_CXX)
tractate_folder(language USES expressiveness tensor_exact constraints)
tractate_folder(experiments USES language neurosymbolic figures
                LIBRARIES nlohmann_json::nlohmann_json OpenSSL::Crypto ZLIB::ZLIB)
tractate_folder(cli USES experiments LIBRARIES CLI11::CLI11 nlohmann_json::nlohmann_json OpenSSL::Crypto)

tractate_program(tractate SOURCES cli/main.cpp USES tractate::cli tractate::cluster)
tractate_program(tractate-verify SOURCES checker/main.cpp USES tractate::checker)
tractate_own_runtime(tractate)
tractate_own_runtime(tractate-verify)
foreach(experiment exact-inference atlas reasoning subtractive-separation sos-separations
                   sos-reductions sigmoid-bottleneck generating-circuits subtractive-mixtures
                   sum-of-squares tensor-factorizations compression semantic-layers
                   generative-embeddings controlled-generation logic-shields consistent-models)
  tractate_program(tractate-${experiment} SOURCES cli/experiment_main.cpp USES tractate::cli tractate::cluster)
  target_compile_definitions(tractate-${experiment} PRIVATE TRACTATE_EXPERIMENT="${experiment}")
endforeach()
target_compile_definitions(tractate_cli PRIVATE TRACTATE_VERSION="${PROJECT_VERSION}")
if(TRACTATE_PYTHON)
  add_subdirectory(python)
endif()
if(TRACTATE_INSTALL)
  include(cmake/install.cmake)
endif()
if(TRACTATE_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
if(TRACTATE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
