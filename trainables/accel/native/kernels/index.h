// Moves entries between a list and the places in a table that an index tensor names.
#pragma once
#include "common.h"

struct Indexing {
  char* table;
  Axis places;  // where each entry would lie if its index were 0
  i64 stride, limit;
  const i64* index;
  Axis indices;
  char* list;
  Axis entries;
  i64 item_bytes, entry_bytes;
};

template <class Move>
INLINE bool each_entry(const Indexing x, Move move) {  // a copy, which no move can overwrite
  for (i64 i = 0; i < x.entries.size; ++i) {
    const i64 index = x.index[x.indices.at[i]];
    if (index < 0 || index >= x.limit) return false;
    move(x.table + (x.places.at[i] + index * x.stride) * x.item_bytes,
         x.list + x.entries.at[i] * x.item_bytes);
  }
  return true;
}

// A copy of a known size is one move, and no call.
template <int BYTES = 64>
INLINE bool gather_sized(const Indexing& x) {
  if (x.entry_bytes == BYTES)
    return each_entry(x, [](char* place, char* entry) { __builtin_memcpy(entry, place, BYTES); });
  if constexpr (BYTES > 1) return gather_sized<BYTES / 2>(x);
  return each_entry(
      x, [&](char* place, char* entry) { __builtin_memcpy(entry, place, x.entry_bytes); });
}

EXPORT bool gather(const Indexing& x) { return gather_sized(x); }

EXPORT bool scatter_add(const Indexing& x) {
  return each_entry(x, [](char* place, char* entry) {
    *reinterpret_cast<float*>(place) += *reinterpret_cast<float*>(entry);
  });
}
