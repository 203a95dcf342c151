# berth reads these files when it makes a page, so they add nothing to the program's size.
foreach(file report.html sections.html page.css drawing.js common.js charts.js answer.js search.js
        curves.js timeline.js table.js sweep.js
        ../live/live.html ../live/live.css ../live/live.js ../live/stream.js ../live/follow.js
        ../live/machine.js ../live/log.js)
  get_filename_component(name ${file} NAME)
  configure_file(${file} ${BERTH_PRIVATE_OUTPUT}/report/${name} COPYONLY)
  install(FILES ${file} DESTINATION ${BERTH_PRIVATE_DIR}/report)
endforeach()
