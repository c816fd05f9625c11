// A stack of convolutions that computes once what several images of a batch have in common.
//
// A patch is unchanged if each of its pixels has its usual value. All images that are unchanged at
// a position share one row of each layer's maps, and their gradients are added up in that row.
#pragma once
#include "common.h"
#include "copy.h"
#include "product.h"

constexpr int WORD = 32;  // images, with a bit for each

struct Images {
  const unsigned* data;  // floats are compared by their bits
  i64 count, stride, size;
  unsigned *usual, *changed;  // [size] and [word, size]
};

// The last vector may overlap the one before it.
template <class Visit>
INLINE void each_vector(i64 size, Visit visit) {
  for (i64 i = 0; i < size - LANES; i += LANES) visit(i);
  visit(size - LANES);
}

INLINE Words& words(const unsigned* at) { return *(Words*)at; }
INLINE Words vote(Words a, Words b, Words c) { return a == b ? a : c; }

// Any usual values give the same results, and a vote among nine images finds good ones.
EXPORT bool find_changes(const Images& images) {
  const Images m = images;
  each_vector(m.size, [&](i64 i) {
    const auto of = [&](i64 voter) { return words(m.data + voter * m.count / 9 * m.stride + i); };
    const auto three = [&](i64 first) { return vote(of(first), of(first + 3), of(first + 6)); };
    words(m.usual + i) = vote(three(0), three(1), three(2));
  });
  for (i64 first = 0; first < m.count; first += 4) {
    unsigned* const changed = m.changed + first / WORD * m.size;
    if (first % WORD == 0) __builtin_memset(changed, 0, m.size * sizeof(unsigned));
    each_vector(m.size, [&](i64 i) {
      Words bits = words(changed + i);
      UNROLLED for (int n = 0; n < 4; ++n) {
        const unsigned* image = m.data + least(first + n, m.count - 1) * m.stride;
        bits |= Words(words(image + i) != words(m.usual + i)) & (1u << (first + n) % WORD);
      }
      words(changed + i) = bits;
    });
  }
  return true;
}

// Offsets are into the images for the first layer, and into the `rows` below for the others.
struct Listing {
  i64 images, image_stride, image_size;
  Axis corners, window;
  const unsigned* changed_below;
  unsigned* changed;  // [word, position]
  int *shared, *rows;  // the row of the maps for [position] if unchanged, and for [image, position]
  i64 *starts, *count;  // of the patch that each row is made from
};

INLINE unsigned any_in(const unsigned* changed, const Axis& window) {
  typedef unsigned Quad __attribute__((vector_size(16), aligned(4), may_alias));
  Quad bits = {};
  if (window.run % 4 == 0)
    for (i64 j = 0; j < window.size; j += 4) bits |= *(const Quad*)(changed + window.at[j]);
  unsigned all = bits[0] | bits[1] | bits[2] | bits[3];
  if (window.run % 4 != 0)
    for (i64 j = 0; j < window.size; ++j) all |= changed[window.at[j]];
  return all;
}

EXPORT bool list_patches(const Listing& listing) {
  const Listing l = listing;
  const i64 positions = l.corners.size;
  int count = 0;
  for (i64 p = 0; p < positions; ++p) l.shared[p] = -1;
  for (i64 word = 0; word * WORD < l.images; ++word) {
    unsigned* const changed = l.changed + word * positions;
    const i64 first = word * WORD, images = least(WORD, l.images - first);
    for (i64 p = 0; p < positions; ++p) {
      changed[p] = any_in(l.changed_below + word * l.image_size + l.corners.at[p], l.window);
      const i64 unchanged = __builtin_ctzll(~i64(changed[p]));
      if (l.shared[p] >= 0 || unchanged >= images) continue;
      l.shared[p] = count;
      l.starts[count++] = (first + unchanged) * l.image_stride + l.corners.at[p];
    }
    for (i64 n = 0; n < images; ++n) {
      int* const rows = l.rows + (first + n) * positions;
      __builtin_memcpy(rows, l.shared, positions * sizeof(int));
      for (i64 some = 0; some < positions; some += WORD) {
        unsigned left = 0;
#pragma omp simd reduction(| : left)
        for (int p = 0; p < WORD; ++p) left |= (changed[some + p] >> n & 1) << p;
        if (positions - some < WORD) left &= (1u << (positions - some)) - 1;
        for (; left; left &= left - 1) {
          const i64 p = some + __builtin_ctz(left);
          rows[p] = count;
          l.starts[count++] = (first + n) * l.image_stride + l.corners.at[p];
        }
      }
    }
  }
  *l.count = count;
  return true;
}

// The first layer reads its patches where they are: as the rows of A, or for its weights' gradient
// as the columns.
struct ListedProduct {
  const i64 *starts, *count;
  i64 as_columns;
  Product product;
};

EXPORT bool listed_product(const ListedProduct& listed) {
  Product p = listed.product;
  (listed.as_columns ? p.a.columns : p.a.rows) = {*listed.count, 1, listed.starts};
  return product(p);
}

// A layer's results, or their gradient.
struct Maps {
  const i64 *starts, *count;
  const int* rows;
  float* data;
  i64 channels;

  float* row(i64 index) const { return data + index * channels; }
  void clear() const { __builtin_memset(data, 0, *count * channels * sizeof(float)); }
};

INLINE void add(float* to, const float* from, i64 count) {
  i64 i = 0;
  for (; i + LANES <= count; i += LANES) store(to + i, load(to + i) + load(from + i));
  for (; i < count; ++i) to[i] += from[i];
}

struct Top {
  Maps maps;
  float* whole;  // [image, position, channel]
  i64 size;
};

EXPORT bool expand_maps(const Top& top) {
  const Maps m = top.maps;
  for (i64 i = 0; i < top.size; ++i) copy(top.whole + i * m.channels, m.row(m.rows[i]), m.channels);
  return true;
}

EXPORT bool merge_slopes(const Top& top) {
  const Maps m = top.maps;
  m.clear();
  for (i64 i = 0; i < top.size; ++i) add(m.row(m.rows[i]), top.whole + i * m.channels, m.channels);
  return true;
}

struct Gate {
  Maps slopes;
  const float* results;
  float* of_bias;
};

// The gradient through the ReLU, and of the bias.
EXPORT bool gate_slopes(const Gate& gate) {
  constexpr int ROWS = 64;
  const Maps m = gate.slopes;
  const i64 count = *m.count;
  __builtin_memset(gate.of_bias, 0, m.channels * sizeof(float));
  for (i64 first = 0; first < count; first += ROWS) {
    const i64 start = first * m.channels, end = least(first + ROWS, count) * m.channels;
    i64 j = 0;
    for (; j + LANES <= m.channels; j += LANES) {
      Vector sum = {};
      for (i64 at = start + j; at < end; at += m.channels) {
        const Vector slope = load(gate.results + at) <= 0 ? Vector{} : load(m.data + at);
        store(m.data + at, slope), sum += slope;
      }
      store(gate.of_bias + j, load(gate.of_bias + j) + sum);
    }
    for (; j < m.channels; ++j)
      for (i64 at = start + j; at < end; at += m.channels)
        gate.of_bias[j] += m.data[at] = zero_if(gate.results[at] <= 0, m.data[at]);
  }
  return true;
}

// A later layer copies a chunk of its patches at a time, for products of a fixed size.
struct Chunks {
  Maps below, above;
  Axis window;
  i64 size, pitch;
  float *patches, *results;
  const Instruction* products[2];
  float* slopes_below;
};

template <class Move>
INLINE void each_pixel(const Chunks& chunks, float* maps, i64 first, i64 count, Move move) {
  const Chunks c = chunks;
  const auto with = [&](i64 channels) __attribute__((always_inline)) {
    for (i64 i = 0; i < count; ++i) {
      const int* const rows = c.below.rows + c.above.starts[first + i];
      float* pixel = c.patches + i * c.pitch;
      for (i64 j = 0; j < c.window.size; ++j, pixel += channels)
        move(pixel, maps + rows[c.window.at[j]] * channels, channels);
    }
  };
  // A loop over so few vectors would cost more than its body.
  c.below.channels == 2 * LANES ? with(2 * LANES) : with(c.below.channels);
}

__attribute__((noinline)) static void gather_patches(const Chunks& c, i64 first, i64 count) {
  each_pixel(c, c.below.data, first, count,
             [](float* pixel, const float* row, i64 channels) { copy(pixel, row, channels); });
  __builtin_memset(c.patches + count * c.pitch, 0, (c.size - count) * c.pitch * sizeof(float));
}

EXPORT bool convolve(const Chunks& c) {
  for (i64 first = 0; first < *c.above.count; first += c.size) {
    const i64 count = least(c.size, *c.above.count - first);
    gather_patches(c, first, count);
    c.products[0]->run();
    copy(c.above.row(first), c.results, count * c.above.channels);
  }
  return true;
}

// Here `above` holds slopes. The products add to the weights' gradient, and then give the patches'.
EXPORT bool convolve_backward(const Chunks& c) {
  const i64 filters = c.above.channels;
  Maps slopes = c.below;
  slopes.data = c.slopes_below;
  slopes.clear();
  for (i64 first = 0; first < *c.above.count; first += c.size) {
    const i64 count = least(c.size, *c.above.count - first);
    gather_patches(c, first, count);
    copy(c.results, c.above.row(first), count * filters);
    __builtin_memset(c.results + count * filters, 0, (c.size - count) * filters * sizeof(float));
    c.products[0]->run();
    c.products[1]->run();
    each_pixel(c, slopes.data, first, count,
               [](const float* pixel, float* row, i64 channels) { add(row, pixel, channels); });
  }
  return true;
}
