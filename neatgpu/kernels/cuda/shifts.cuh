// Stopping a launch before a display's watchdog does, so that the next one can go on. The record mirrors card.py.

#ifndef WATCHED
#define WATCHED 0
#endif

enum Progress : char { FRESH, PAUSED, DONE };

struct Shift {
    long long nanoseconds;
    unsigned long long* began;  // 0 until a thread has looked at the clock. Null if the launch has no limit
    Progress* progress;         // of each job
    double* saved;              // by the jobs that pause, in rows of `saved_each`
    long long saved_each;

    __device__ bool is_limited() const { return WATCHED && began; }

    // The first thread to ask always hears no, so every launch gets something done.
    __device__ bool is_over() const {
        unsigned long long now;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
        unsigned long long start = *(volatile unsigned long long*)began;
        if (!start) start = atomicCAS(began, 0, now);
        return start && (long long)(now - start) > nanoseconds;
    }

    // `Crew` is the threads that share the job, which must agree.
    template <class Crew>
    __device__ bool leaves_out(long long job) const {
        return is_limited() && Crew::all(progress[job] == DONE || is_over());
    }

    __device__ void mark(long long job, Progress reached) const {
        if (is_limited()) progress[job] = reached;
    }
};
