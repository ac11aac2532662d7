# The timer that is preloaded where perf events are denied. It holds all of lib/preload too.
file(GLOB timer_sources CONFIGURE_DEPENDS lib/timer/*.c)
add_preloaded_library(jitsight-timer ${timer_sources})
target_compile_definitions(jitsight-timer PRIVATE WITH_TIMER)
# Its threads start through a tail call, which keeps it out of their stacks.
target_compile_options(jitsight-timer PRIVATE -O2)
target_link_libraries(jitsight-timer PRIVATE Threads::Threads rt)

target_sources(src_sampler PRIVATE lib/timer/capture.c lib/timer/mailbox.c lib/timer/registers.c)
