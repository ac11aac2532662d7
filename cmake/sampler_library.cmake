# The library behind jitsight/sampler.h: what its entry points need of src, with every other
# name hidden.
add_library(sampler_glue OBJECT lib/sampler/out_of_memory.c lib/sampler/zydis.c)
set_target_properties(sampler_glue PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(sampler_glue PRIVATE lib)
set(sampler_entry -Wl,--undefined=jitsight_sampler_start)

set(sampler_exports ${PROJECT_SOURCE_DIR}/lib/sampler/exports.map)
add_library(jitsight_sampler_shared SHARED $<TARGET_OBJECTS:sampler_glue>)
set_target_properties(jitsight_sampler_shared PROPERTIES VERSION 1.0.0 SOVERSION 1
                      LINK_DEPENDS ${sampler_exports})
target_link_libraries(jitsight_sampler_shared PRIVATE src_self)
# Its signal handler must outlive a dlclose, and lazy binding is not safe there.
target_link_options(jitsight_sampler_shared PRIVATE ${sampler_entry}
                    -Wl,--version-script=${sampler_exports},-z,nodelete,-z,now,-z,defs,--as-needed)

# An archive hides nothing, so it holds one object whose other names have been made local.
get_target_property(folders src_all INTERFACE_LINK_LIBRARIES)
list(TRANSFORM folders REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
set(sampler_object ${PROJECT_BINARY_DIR}/jitsight-sampler.o)
add_custom_command(OUTPUT ${sampler_object} VERBATIM COMMAND_EXPAND_LISTS
                   DEPENDS ${folders} sampler_glue $<TARGET_OBJECTS:sampler_glue>
                   COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -Wl,--force-group-allocation
                           ${sampler_entry} -o ${sampler_object} $<TARGET_OBJECTS:sampler_glue>
                           -Wl,--start-group ${archives} -Wl,--end-group ${IBERTY_LIBRARY}
                   COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=jitsight_sampler_*
                           ${sampler_object})
add_library(jitsight_sampler_static STATIC ${sampler_object})

set_target_properties(jitsight_sampler_static jitsight_sampler_shared PROPERTIES
                      OUTPUT_NAME jitsight-sampler LINKER_LANGUAGE C
                      ARCHIVE_OUTPUT_DIRECTORY lib LIBRARY_OUTPUT_DIRECTORY lib)

set(sampler_private_libraries
    "-ldw -lelf -llzma -lzstd -lz -ldeflate -ldl -lrt -lm -pthread")
install_library(sampler)
