# In an ARM build, the folder `emulated` lets the end-to-end tests read files through qemu-user,
# which has no perf events. So the native build in build/ makes their recordings.
if(NOT debian_architecture)
  return()
endif()
set(native ${PROJECT_SOURCE_DIR}/build)
list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "' '" emulator)
file(GENERATE OUTPUT emulated/jitsight CONTENT "#!/bin/sh
[ \"$1\" != record ] || exec '${native}/jitsight' \"$@\"
exec '${emulator}' '$<TARGET_FILE:jitsight>' \"$@\"
" FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/emulated)
file(CREATE_LINK ${native}/toy_jit ${PROJECT_BINARY_DIR}/emulated/toy_jit SYMBOLIC)
