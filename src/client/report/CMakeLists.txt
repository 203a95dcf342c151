# berth reads these files when it makes a report, so they add nothing to the program's size.
foreach(file page.html page.css charts.js answer.js search.js curves.js timeline.js table.js)
  configure_file(${file} ${BERTH_PRIVATE_OUTPUT}/report/${file} COPYONLY)
  install(FILES ${file} DESTINATION ${BERTH_PRIVATE_DIR}/report)
endforeach()
