# What `cmake --install` and the Debian package hold.

include(GNUInstallDirs)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)
set(share ${CMAKE_INSTALL_DATADIR})

install(TARGETS qrmd)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
foreach(linked_in libabsl-dev libc-ares-dev libgrpc-dev libprotobuf-dev)
  install(FILES /usr/share/doc/${linked_in}/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR}
    RENAME copyright.${linked_in} OPTIONAL)
endforeach()
install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES deploy/sample-pods.yaml deploy/monitoring/alerts.yaml deploy/monitoring/dashboard.json
  DESTINATION ${share}/qrmd)

function(install_completion shell folder name)
  set(script ${PROJECT_BINARY_DIR}/completion.${shell})
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:qrmd>\" completion ${shell}
    OUTPUT_FILE \"${script}\" COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${script} DESTINATION ${share}/${folder} RENAME ${name})
endfunction()
install_completion(bash bash-completion/completions qrmd)
install_completion(zsh zsh/vendor-completions _qrmd)
install_completion(fish fish/vendor_completions.d qrmd.fish)

# Only the package has these: the unit names /usr/bin and /etc, and dpkg keeps an operator's edits.
install(FILES deploy/qrmd.service DESTINATION lib/systemd/system COMPONENT service EXCLUDE_FROM_ALL)
install(FILES deploy/debian/qrmd.yaml DESTINATION /etc/qrmd COMPONENT service EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS
  ${PROJECT_BINARY_DIR} qrmd program /
  ${PROJECT_BINARY_DIR} qrmd service /)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The qrmd maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "CPU and NUMA memory agent for Kubernetes nodes")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "qrmd decides which CPUs and which NUMA memory each container gets, lends
what is idle to best-effort pods, and takes it back when a protected pod suffers.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# It is loaded only when there is an API server, so dpkg-shlibdeps cannot see it.
set(CPACK_DEBIAN_PACKAGE_DEPENDS libcurl4)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
foreach(file conffiles postinst prerm)
  list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/deploy/debian/${file})
endforeach()
include(CPack)
