/* Preloaded, this moves one process's wall clock by the seconds that the symbolic link $WALL_CLOCK_LINK points at.
   With $AS_IF_SUSPENDED it moves the boot clock too, as a suspension does.
   libfaketime 0.9.10 will not serve: it also moves the monotonic deadline of Python's time.sleep. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static long seconds_ahead(void) {
    char text[32] = {0};
    const char *link = getenv("WALL_CLOCK_LINK");
    return link && readlink(link, text, sizeof text - 1) > 0 ? atol(text) : 0;
}

int clock_gettime(clockid_t which, struct timespec *reading) {
    int failed = syscall(SYS_clock_gettime, which, reading);
    if (!failed && (which == CLOCK_REALTIME || (which == CLOCK_BOOTTIME && getenv("AS_IF_SUSPENDED"))))
        reading->tv_sec += seconds_ahead();
    return failed;
}

/* A Python built without sem_clockwait, such as conda's, gives its locks a deadline by the moved clock. */
int sem_timedwait(sem_t *semaphore, const struct timespec *deadline) {
    int (*wait)(sem_t *, const struct timespec *) = dlsym(RTLD_NEXT, "sem_timedwait");
    struct timespec by_the_machine = {deadline->tv_sec - seconds_ahead(), deadline->tv_nsec};
    return wait(semaphore, &by_the_machine);
}

int gettimeofday(struct timeval *reading, void *zone) {
    int failed = syscall(SYS_gettimeofday, reading, zone);
    if (!failed)
        reading->tv_sec += seconds_ahead();
    return failed;
}
