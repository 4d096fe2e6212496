// The guards' own state, at the start of a block's dynamic shared memory.
// The threads' records follow it, and then the kernel's own shared memory.
#pragma once
#include "races.cuh"

struct Thread {
  u64 wanted;    // the kind and mask of the collective that it waits at, or 0
  u32 arrivals;  // at block barriers: its epoch
  u32 site;      // of its last barrier, or 0 if that one may be met from any place
  u32 clock;     // a Lamport clock over warp collectives, from 0 at each barrier
  u32 line;      // the note of where it waits, so that either side of a deadlock names one line
};

struct alignas(16) Block {
  Job job;
  u8* frame;  // each thread's local memory has the same address
  u8* shared;
  Cell* cells;  // null if this block's shared memory is not tracked
  u64 deadline;
  u32 number;
  u32 local_frame;  // the frame's address in its own space
};

static_assert(sizeof(Block) == BLOCK_STATE_BYTES && sizeof(Thread) == THREAD_STATE_BYTES);

extern __shared__ __align__(16) u8 guard_memory[];

__device__ inline Block& block() { return *reinterpret_cast<Block*>(guard_memory); }
__device__ inline u32 thread_count() { return blockDim.x * blockDim.y * blockDim.z; }
__device__ inline u32 rank() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}
__device__ inline volatile Thread& thread(u32 rank) {
  return reinterpret_cast<Thread*>(guard_memory + sizeof(Block))[rank];
}

// Every guard takes a `note`: the source line in its high half, and its own facts below.
__device__ inline void report(u32 hazard, u32 note, u64 detail = 0) {
  keep_least(&block().job.record->events[hazard], u64{note >> 16} << 48 | detail);
}

__device__ inline void stop(u32 hazard, u32 note, u64 detail = 0) {
  report(hazard, note, detail);
  asm volatile("exit;" ::: "memory");
}

__device__ inline void hold_back() {
  const u32 delay = block().job.delay;
  if (delay && (rank() / 32 + block().number + delay) % 2) __nanosleep(20000);
}
