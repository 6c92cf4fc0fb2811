// Serves requests of two kinds, and logs the thread and the times of each as CSV.
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned sink;

static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

__attribute__((noinline)) static void render_page(void)
{
    for (unsigned i = 0; i < 1000000; i++)
        sink += i;
}

__attribute__((noinline)) static void scan_index(void)
{
    for (unsigned i = 0; i < 8000000; i++)
        sink ^= i;
}

int main(void)
{
    for (int request = 0; request < 60; request++) {
        long long start = now();
        if (request % 4 == 0)
            scan_index();
        render_page();
        printf("%s,%ld,%lld,%lld\n", request % 4 ? "/home" : "/search", syscall(SYS_gettid), start, now());
    }
    return 0;
}
