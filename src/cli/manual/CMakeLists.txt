add_executable(berth-manual main.c man.c markdown.c completion.c)
target_link_libraries(berth-manual PRIVATE berth_cli dep::jansson_static dep::csv_static)
berth_sanitize(berth-manual)

# Each file has the same path in the build tree as in an installation.
function(berth_document format folder name)
  set(file ${CMAKE_BINARY_DIR}/${folder}/${name})
  add_custom_command(OUTPUT ${file} DEPENDS berth-manual
                     COMMAND ${CMAKE_COMMAND} -E make_directory ${CMAKE_BINARY_DIR}/${folder}
                     COMMAND berth-manual ${format} ${file})
  add_custom_target(berth_manual_${format} ALL DEPENDS ${file})
  install(FILES ${file} DESTINATION ${folder})
endfunction()

berth_document(man share/man/man1 berth.1)
berth_document(bash share/bash-completion/completions berth)
berth_document(zsh share/zsh/site-functions _berth)

# The command reference is checked in, so only this target writes it. A test fails if it is stale.
add_custom_target(docs COMMAND berth-manual markdown ${PROJECT_SOURCE_DIR}/docs/reference/commands.md)
