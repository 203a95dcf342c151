# Settings for the release wheel. BERTH_BUNDLE is the prefix where scripts/build-wheel has put each
# library as an archive, with its licence notice. CMake must not find a library anywhere else.
set(BERTH_BUNDLE "" CACHE PATH "A prefix of archives to link in, in place of the system's libraries")

if(BERTH_BUNDLE)
  set(CMAKE_FIND_ROOT_PATH ${BERTH_BUNDLE})
  set(CMAKE_PREFIX_PATH ${BERTH_BUNDLE})
  set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
  set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)

  # A program that loads libberth may have its own copy of these, which ours must not hide.
  add_link_options(
    -Wl,--exclude-libs,libjansson.a:libcsv.a:libyaml.a:libpcre2-8.a:libprotobuf-nanopb.a)

  # These were separate libraries before glibc 2.34, and an archive does not list its dependencies.
  string(APPEND CMAKE_C_STANDARD_LIBRARIES " -lm -ldl -lpthread -lrt")

  install(DIRECTORY ${BERTH_BUNDLE}/share/berth/licenses DESTINATION share/berth)
endif()
