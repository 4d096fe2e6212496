// Sets up the memory of many runs before they start, and compares it after. blockIdx.y is the run.
#include "tables.cuh"

// Calls visit(position, position within the period) for this thread's share of a buffer.
template <class Visit>
__device__ void for_each_element(const Buffer& buffer, Visit visit) {
  const u64 stride = u64{gridDim.x} * blockDim.x;
  u64 position = u64{blockIdx.x} * blockDim.x + threadIdx.x;
  if (position >= buffer.length) return;
  const u32 period = buffer.period, step = stride % period;
  for (u32 phase = position % period; position < buffer.length; position += stride) {
    visit(position, phase);
    phase += step;
    if (phase >= period) phase -= period;
  }
}

template <class T>
__device__ u64 element(const u8* bytes, u64 position) {
  return reinterpret_cast<const T*>(bytes)[position];
}

__device__ u64 bits_at(const u8* bytes, u64 position, u32 width) {
  if (width == 1) return element<u8>(bytes, position);
  if (width == 2) return element<u16>(bytes, position);
  return width == 4 ? element<u32>(bytes, position) : element<u64>(bytes, position);
}

// As DType.keys does.
__device__ i64 key_of(u64 bits, const Buffer& buffer) {
  const u32 spare = 64 - 8 * buffer.width;
  const i64 extended = i64(bits << spare) >> spare;
  if (buffer.top_key <= 0) return buffer.top_key ? extended : bits;
  const i64 magnitude = bits & (NONE >> (spare + 1));
  return magnitude > buffer.top_key ? LLONG_MAX : extended < 0 ? -magnitude : magnitude;
}

__device__ u64 mix(u64 value) {
  value = (value ^ value >> 31) * 0x9e3779b97f4a7c15ull;
  return value ^ value >> 29;
}

extern "C" __global__ void reset(const Job* jobs) {
  const Job job = jobs[blockIdx.y];
  if (blockIdx.x == 0) {
    for (u32 i = threadIdx.x; i < job.layout->data_bytes; i += blockDim.x) {
      job.arena[i] = job.initial[i];
    }
    if (threadIdx.x == 0) {
      *job.record = {};
      for (u64& event : job.record->events) event = NONE;
      job.record->mismatch = job.record->unwritten = NONE;
    }
  }
  for (u32 index = 0; index < job.buffer_count; ++index) {
    const Buffer buffer = job.buffers[index];
    u8* bytes = first_byte(job, buffer);
    for_each_element(buffer, [&](u64 position, u32 phase) {
      const u64 bits = buffer.data ? bits_at(buffer.data, phase, buffer.width) : job.poison;
      write_bits(bytes + position * buffer.width, buffer.width, bits);
    });
  }
}

__device__ inline bool is_any_poison(u64 bits, u32 width) {
  const u32 byte = bits & 255;
  const bool is_one = byte == POISON_0 || byte == POISON_1 || byte == POISON_2;
  return is_one && bits == low_bytes(byte * 0x0101010101010101ull, width);
}

// The guards stop every write to an input, so inputs are compared only after untouched runs.
extern "C" __global__ void compare(const Job* jobs, u64 with_inputs) {
  const Job job = jobs[blockIdx.y];
  u64 mismatch = NONE, unwritten = NONE, wrong = 0, digest = 0;
  for (u32 index = 0; index < job.buffer_count; ++index) {
    const Buffer buffer = job.buffers[index];
    const u8* bytes = first_byte(job, buffer);
    if (!buffer.low && !with_inputs) continue;
    for_each_element(buffer, [&](u64 position, u32 phase) {
      const u64 bits = bits_at(bytes, position, buffer.width);
      if (!buffer.low) {
        if (bits != bits_at(buffer.data, phase, buffer.width)) job.record->events[INPUT_WRITE] = 0;
        return;
      }
      const i64 key = key_of(bits, buffer);
      if (buffer.low[phase] <= key && key <= buffer.high[phase]) return;
      const u64 where = u64{index} << POSITION_BITS | position;
      mismatch = min(mismatch, where);
      ++wrong;
      if (bits == low_bytes(job.poison, buffer.width)) unwritten = min(unwritten, where);
      if (!is_any_poison(bits, buffer.width)) digest += mix(mix(where + 1) + key);
    });
  }
  if (!wrong) return;
  keep_least(&job.record->mismatch, mismatch);
  keep_least(&job.record->unwritten, unwritten);
  atomicAdd(&job.record->wrong, wrong);
  atomicAdd(&job.record->digest, digest);
}

extern "C" __global__ void look_up(const Job* jobs) {
  const Job& job = jobs[blockIdx.y];
  auto key_at = [&](u64 where) -> i64 {
    if (where == NONE) return 0;
    const Buffer& buffer = job.buffers[where >> POSITION_BITS];
    const u64 position = where & ((1ull << POSITION_BITS) - 1);
    return key_of(bits_at(first_byte(job, buffer), position, buffer.width), buffer);
  };
  job.record->mismatch_key = key_at(job.record->mismatch);
  job.record->unwritten_key = key_at(job.record->unwritten);
}

// `spans` holds an address and a count of words for each blockIdx.y.
extern "C" __global__ void checksum(const u64* spans, u64* total) {
  const u64* words = reinterpret_cast<const u64*>(spans[2 * blockIdx.y]);
  u64 sum = 0;
  for (u64 i = blockIdx.x * blockDim.x + threadIdx.x; i < spans[2 * blockIdx.y + 1];
       i += gridDim.x * blockDim.x) {
    sum += mix(words[i] + mix(i + 1));
  }
  if (sum) atomicAdd(total, sum);
}

extern "C" __global__ void pause(u64 nanoseconds) {
  for (const u64 start = now(); now() - start < nanoseconds;) __nanosleep(1000);
}
