# CPack runs this on the files of a package, before it packs them.
cmake_policy(VERSION 3.21)
set(prefix ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})

file(GLOB pages ${prefix}/share/man/man1/*.1)
if(pages)
  execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)
endif()

# CPack strips no archives, and their debug information is most of a package's size.
file(GLOB_RECURSE archives ${prefix}/*.a)
execute_process(COMMAND ${CPACK_JITSIGHT_STRIP} --strip-debug ${archives} COMMAND_ERROR_IS_FATAL ANY)

# Debian's zsh looks for site-functions only under /usr/local.
if(CPACK_GENERATOR STREQUAL DEB AND EXISTS ${prefix}/share/zsh)
  file(RENAME ${prefix}/share/zsh/site-functions ${prefix}/share/zsh/vendor-completions)
endif()
