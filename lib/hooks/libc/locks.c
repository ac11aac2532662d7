// Times the waits for pthread's mutexes and read-write locks. A thread that waits for work does so
// on a condition variable or a semaphore, and those are left alone.
#include "hooks/libc/libc.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>

#define CALLER __builtin_return_address(0)
// These are called before any constructor, even by allocators.
#define FOUND(name)                                                                                \
    ({                                                                                             \
        static void *_Atomic found;                                                                \
        if (!LIKELY(found))                                                                        \
            found = dlsym(RTLD_NEXT, #name);                                                       \
        (__typeof__(name) *)found;                                                                 \
    })

RARELY_CALLED static void count_wait(const char *kind, const void *lock, uint64_t start_ns,
                                     const void *caller)
{
    uint64_t weight =
        is_in_range(libc_hooks.own_locks, caller) ? 0 : weigh_wait(timer_now_ns() - start_ns);
    if (!weight)
        return;
    char type[sizeof "rwlock 0x1234567812345678"];
    snprintf(type, sizeof type, "%s 0x%" PRIxPTR, kind, (uintptr_t)lock);
    bool is_named = is_in_range(libc_hooks.named_locks, lock);
    tell_sample(&(struct hook_sample){.event = HOOK_LOCK,
                                      .flags = is_named ? INSIDE_RUNTIME : 0,
                                      .weight = weight,
                                      .type = is_named ? libc_hooks.lock_name : type});
}

// Its first word is 0 while it is free. To look at that, unlike trying the lock, changes nothing
// for any kind of mutex.
EXPORT int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    __typeof__(pthread_mutex_lock) *lock = FOUND(pthread_mutex_lock);
    if (LIKELY(!__atomic_load_n((int *)mutex, __ATOMIC_RELAXED)) || !hooks_want(HOOK_LOCK))
        return lock(mutex);
    uint64_t start_ns = timer_now_ns();
    int result = lock(mutex);
    count_wait("mutex", mutex, start_ns, CALLER);
    return result;
}

typedef int rwlock_function(pthread_rwlock_t *rwlock);

static inline int take_rwlock(pthread_rwlock_t *rwlock, rwlock_function *try_lock,
                              rwlock_function *lock, const void *caller)
{
    if (!hooks_want(HOOK_LOCK))
        return lock(rwlock);
    if (try_lock(rwlock) == 0)
        return 0;
    uint64_t start_ns = timer_now_ns();
    int result = lock(rwlock);
    count_wait("rwlock", rwlock, start_ns, caller);
    return result;
}

EXPORT int pthread_rwlock_rdlock(pthread_rwlock_t *rwlock)
{
    return take_rwlock(rwlock, pthread_rwlock_tryrdlock, FOUND(pthread_rwlock_rdlock), CALLER);
}

EXPORT int pthread_rwlock_wrlock(pthread_rwlock_t *rwlock)
{
    return take_rwlock(rwlock, pthread_rwlock_trywrlock, FOUND(pthread_rwlock_wrlock), CALLER);
}
