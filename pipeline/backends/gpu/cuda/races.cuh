// Race tracking. Each granule of memory has a cell that sums up who has read and written it.
#pragma once
#include "tables.cuh"

// A set of accesses: 1 | block:18 | epoch:16 | clock:17 | warp:6 | lane:6, or 0 for none.
// A field that differs within the set holds a value that no thread has.
struct Group {
  static constexpr u32 MANY_BLOCKS = (1 << 18) - 1, MANY = 32;
  static constexpr u32 EPOCHS = 1 << 16, CLOCKS = 1 << 17;
  u64 bits;

  __device__ static Group of(u64 block, u64 epoch, u64 clock, u32 warp, u32 lane) {
    return {1ull << 63 | block << 45 | epoch << 29 | clock << 12 | warp << 6 | lane};
  }
  __device__ u32 block() const { return bits >> 45 & MANY_BLOCKS; }
  __device__ u32 epoch() const { return bits >> 29 & (EPOCHS - 1); }
  __device__ u32 clock() const { return bits >> 12 & (CLOCKS - 1); }
  __device__ u32 warp() const { return bits >> 6 & 63; }
  __device__ u32 lane() const { return bits & 63; }

  __device__ bool is_concurrent(Group me) const {
    if (!bits) return false;
    if (block() != me.block()) return true;
    if (epoch() != me.epoch()) return false;
    return warp() != me.warp() || (clock() >= me.clock() && lane() != me.lane());
  }

  __device__ Group with(Group me) const {
    if (!is_concurrent(me)) return me;
    if (block() != me.block()) return of(MANY_BLOCKS, 0, 0, MANY, MANY);
    if (warp() != me.warp()) return of(block(), epoch(), 0, MANY, MANY);
    return clock() > me.clock() ? *this : of(block(), epoch(), clock(), warp(), MANY);
  }
};

enum Role { READS, ATOMICS, WRITES, CHANGE, ROLES };

struct History {
  u64 groups[ROLES];  // WRITES stored the present value; CHANGE is the one that changed it
  u16 lines[ROLES];   // ANY_LINE if they differ, since only some of a group may race
  u32 value;
  u32 writer_warps;
  u32 writer_lanes;
  u16 has_value;
  u16 has_raced;
};

struct alignas(64) Cell {
  u64 words[sizeof(History) / 8];
  u32 lock;  // the stamp of the last run to use the cell, then one bit for being held
};

struct Touch {
  Role role;
  Group me;
  u32 line;
  u32 value;
  const u8* memory;
  u32 size;
};

// The role that this access races with, or ROLES.
__device__ inline Role enter(History& history, const Touch& touch) {
  const Group me = touch.me;
  const u32 my_warp = 1u << me.warp(), my_lane = 1u << me.lane();
  auto meets = [&](Role role) { return Group{history.groups[role]}.is_concurrent(me); };
  auto join = [&](Role role) {
    const bool others = meets(role);
    history.groups[role] = Group{history.groups[role]}.with(me).bits;
    history.lines[role] = others && history.lines[role] != touch.line ? ANY_LINE : touch.line;
  };
  if (touch.role == READS) {
    const bool after_warp_sync = me.clock() && Group{history.groups[CHANGE]}.warp() != me.warp();
    const u32 writers = Group{history.groups[WRITES]}.block();
    const bool my_block_wrote = writers == me.block() || writers == Group::MANY_BLOCKS;
    const bool stored_it_too = my_block_wrote && (history.writer_warps & my_warp) &&
                               ((history.writer_lanes & my_lane) || after_warp_sync);
    if (meets(ATOMICS)) return ATOMICS;
    if (meets(CHANGE) && !stored_it_too) return CHANGE;
    join(READS);
    return ROLES;
  }
  if (touch.role == ATOMICS) {
    if (meets(WRITES)) return WRITES;
    if (meets(READS)) return READS;
    history.has_value = false;
    join(ATOMICS);
    return ROLES;
  }
  if (meets(ATOMICS)) return ATOMICS;
  if (touch.value != (history.has_value ? history.value : read_bits(touch.memory, touch.size))) {
    if (meets(WRITES)) return WRITES;
    if (meets(READS)) return READS;
    history.groups[CHANGE] = me.bits;
    history.lines[CHANGE] = touch.line;
    history.writer_warps = history.writer_lanes = 0;
  }
  history.value = touch.value;
  history.has_value = true;
  history.writer_warps |= my_warp;
  history.writer_lanes |= my_lane;
  join(WRITES);
  return ROLES;
}

// An access that would add nothing needs no lock, so a broadcast doesn't queue up.
__device__ inline bool adds_nothing(const volatile History& history, const Touch& touch) {
  if (history.has_raced) return true;
  const Group group{history.groups[touch.role]};
  if (group.with(touch.me).bits != group.bits) return false;
  if (touch.role != WRITES) return touch.role == READS || !history.has_value;
  return history.has_value && history.value == touch.value &&
         (history.writer_warps >> touch.me.warp() & history.writer_lanes >> touch.me.lane() & 1);
}

constexpr int NO_RACE = -1, BUSY = -2;

// Gives the line of an access that this one races with, NO_RACE, or BUSY to be tried again.
__device__ inline int try_to_track(Cell* cell, u32 stamp, const Touch& touch, bool across_blocks) {
  auto fence = [&] { across_blocks ? __threadfence() : __threadfence_block(); };
  volatile Cell* seen = cell;
  const u32 lock = seen->lock;
  const bool is_current = lock >> 1 == stamp;
  if (is_current && adds_nothing(*reinterpret_cast<volatile History*>(cell), touch)) return NO_RACE;
  if (lock & 1 || atomicCAS(&cell->lock, lock, lock | 1) != lock) return BUSY;
  u64 words[sizeof(History) / 8] = {};
  if (is_current) {
    fence();
#pragma unroll
    for (int i = 0; i < sizeof(History) / 8; ++i) words[i] = seen->words[i];
  }
  History history;
  memcpy(&history, words, sizeof history);
  const Role other = enter(history, touch);
  int line = NO_RACE;
#pragma unroll
  for (int role = 0; role < ROLES; ++role) line = other == role ? history.lines[role] : line;
  history.has_raced |= line != NO_RACE;
  memcpy(words, &history, sizeof history);
#pragma unroll
  for (int i = 0; i < sizeof(History) / 8; ++i) seen->words[i] = words[i];
  fence();
  seen->lock = stamp << 1;
  return line;
}
