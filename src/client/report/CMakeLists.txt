# Read when a report is made, so that they add nothing to the program.
foreach(file page.html page.css charts.js table.js)
  configure_file(${file} ${BERTH_PRIVATE_OUTPUT}/report/${file} COPYONLY)
  install(FILES ${file} DESTINATION ${BERTH_PRIVATE_DIR}/report)
endforeach()
