// The functions that guarded PTX calls.
#include "meetings.cuh"
#include "memory.cuh"

// Later blocks are only there for their number: once one thread hangs, they needn't start.
constexpr u32 FIRST_BLOCKS = 256;

extern "C" __device__ __noinline__ void curate_begin(const Job* job, u32 local_frame) {
  u8* frame = static_cast<u8*>(__cvta_local_to_generic(local_frame));
  const u32 me = rank(), threads = thread_count();
  const u64 number = (u64{blockIdx.z} * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const Layout* layout = job->layout;
  const u32 shared_bytes = (layout->static_shared + job->dynamic_shared + 15) & ~15u;
  u8* shared = guard_memory + sizeof(Block) + ((threads * sizeof(Thread) + 15) & ~15u);
  bool is_needless = false;
  if (me == 0) {
    Cell* cells = job->shared_cells + number * (shared_bytes / layout->shared_granule);
    if (number >= job->tracked_blocks) cells = nullptr;
    Record* record = job->record;
    const u64 time = now();
    u64 started = read_bits(&record->started, 8);
    if (!started) started = atomicCAS(&record->started, 0ull, time);
    const u64 deadline = (started ? started : time) + job->nanoseconds;
    block() = {*job, frame, shared, cells, deadline, u32(number), local_frame};
    if (time > deadline) report(OVERTIME, 0);
    is_needless = time > deadline ||
                  (number >= FIRST_BLOCKS && read_bits(&record->events[BUDGET], 8) != NONE);
  }
  const_cast<Thread&>(thread(me)) = {};
  const u64 poison = job->poison;
  for (u32 i = me; i < shared_bytes / 8; i += threads) reinterpret_cast<u64*>(shared)[i] = poison;
  for (u32 i = 2; i < layout->local_bytes / 8; ++i) reinterpret_cast<u64*>(frame)[i] = poison;
  if (__syncthreads_or(is_needless)) asm volatile("exit;");
  hold_back();
}

extern "C" __device__ __noinline__ void curate_end(u32 steps) {
  if (block().number >= FIRST_BLOCKS) return;
  u64* most = &block().job.record->steps;
  if (steps > read_bits(most, 8)) atomicMax(most, u64{steps});
}

// A loop comes here now and then. Gives the count of steps after which to come again.
extern "C" __device__ __noinline__ u32 curate_lap(u32 steps, u32 note) {
  if (steps > block().job.budget) stop(BUDGET, note);
  if (now() > block().deadline) stop(OVERTIME, 0);
  return min(steps + LAP_STEPS, block().job.budget);
}

// The low half of the note is the hazard.
extern "C" __device__ __noinline__ void curate_stop(u32 note) { stop(note & 0xffff, note); }
