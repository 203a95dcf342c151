add_executable(berth-manual main.c man.c completion.c)
target_link_libraries(berth-manual PRIVATE berth_cli dep::jansson_static dep::csv_static)
berth_sanitize(berth-manual)

# Each file lies in the build tree where an installation has it.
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
