# Stand-ins for NVIDIA's runtime libraries, on which an unchanged PyTorch runs on the simulator.
# This is a project apart from berth's, since it reads the installed PyTorch. It is never shipped.
cmake_minimum_required(VERSION 3.18)
project(berth_torch_runtime LANGUAGES C)

option(BERTH_WERROR "Treat warnings as errors" OFF)
set(TORCH_ENV "" CACHE PATH "The environment that `make torch-runtime` installs")
file(GLOB torch_libraries ${TORCH_ENV}/lib/python3*/site-packages/torch/lib/*.so)
if(NOT torch_libraries)
  message(FATAL_ERROR "There is no PyTorch in '${TORCH_ENV}'. Run `make torch-runtime`.")
endif()

set(CMAKE_BUILD_TYPE RelWithDebInfo)
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)
add_compile_definitions(_GNU_SOURCE)
# As in NVIDIA's libraries, a backtrace leads from the driver through each call to its caller.
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wvla -Wno-unused-parameter
                    -fasynchronous-unwind-tables)
if(BERTH_WERROR)
  add_compile_options(-Werror)
endif()
add_link_options(-Wl,-Bsymbolic -Wl,-z,defs)
include_directories(SYSTEM ${TORCH_ENV}/cuda/nvidia/cu13/include)

# stand_in(SONAME PATTERN RESULT [VERSION NAME] [SOURCES FILE...]): a library with every function
# that PyTorch imports and PATTERN matches. Those that SOURCES do not define return RESULT.
function(stand_in soname pattern result)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" VERSION SOURCES)
  if(NOT arg_VERSION)
    set(arg_VERSION ${soname})
  endif()
  set(generate ${CMAKE_CURRENT_SOURCE_DIR}/write-defaults)
  set(defaults ${CMAKE_BINARY_DIR}/${soname}.c)
  set(versions ${CMAKE_BINARY_DIR}/${soname}.map)
  add_custom_command(OUTPUT ${defaults} DEPENDS ${generate} ${torch_libraries} VERBATIM
                     COMMAND ${generate} ${defaults} ${pattern} ${result} ${torch_libraries})
  file(GENERATE OUTPUT ${versions} CONTENT "${arg_VERSION} { global: *; };\n")
  add_library(${soname} SHARED ${defaults} ${arg_SOURCES})
  set_target_properties(${soname} PROPERTIES PREFIX "" SUFFIX "")
  target_link_options(${soname} PRIVATE -Wl,--version-script=${versions})
  target_link_libraries(${soname} PRIVATE pthread ${CMAKE_DL_LIBS})
endfunction()

# An ordinary training step calls these, so they succeed.
stand_in(libcudart.so.13 "(__)?cuda[A-Z]" 0
         SOURCES copy.c device.c driver.c launch.c memory.c stream.c)
stand_in(libcublas.so.13 "cublas([^L]|L[^t])" 0 SOURCES cublas.c)
stand_in(libcublasLt.so.13 cublasLt 0 SOURCES cublas_lt.c)
stand_in(libcudnn.so.9 cudnn 0 SOURCES cudnn.c)

# These only have to load. Each takes 1 for an error.
stand_in(libcufft.so.12 cufft 1)
stand_in(libcufile.so.0 cuFile 1)
stand_in(libcupti.so.13 cupti 1)
stand_in(libcurand.so.10 curand 1)
stand_in(libcusolver.so.12 cusolver 1)
stand_in(libcusparse.so.12 "cusparse([^L]|L[^t])" 1)
stand_in(libcusparseLt.so.0 cusparseLt 1)
stand_in(libnccl.so.2 nccl 1 SOURCES nccl.c)
stand_in(libnvrtc.so.13 nvrtc 1)
stand_in(libnvshmem_host.so.3 ".*@NVSHMEM" 1 VERSION NVSHMEM)
