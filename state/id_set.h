#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <expected>
#include <initializer_list>
#include <iterator>
#include <string>
#include <string_view>

#include "state/text.h"

namespace qrmd {

// The kernel's numbers, which may be sparse.
enum class CpuId : std::uint16_t {};
enum class NumaId : std::uint16_t {};
constexpr unsigned format_as(CpuId id) { return static_cast<unsigned>(id); }
constexpr unsigned format_as(NumaId id) { return static_cast<unsigned>(id); }

// A fixed-size bitmap with value semantics. Operations cost by the highest id held.
template <class Id, std::size_t Limit>
class IdSet {
 public:
  using Prints = void;
  static constexpr std::size_t limit = Limit;

  class Iterator {
   public:
    using value_type = Id;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;
    Iterator(const IdSet* set, std::size_t from) : set_(set), at_(set->next(from)) {}
    Id operator*() const { return static_cast<Id>(at_); }
    Iterator& operator++() {
      at_ = set_->next(at_ + 1);
      return *this;
    }
    Iterator operator++(int) { return std::exchange(*this, Iterator{set_, at_ + 1}); }
    bool operator==(const Iterator& other) const { return at_ == other.at_; }

   private:
    const IdSet* set_ = nullptr;
    std::size_t at_ = Limit;
  };

  IdSet() = default;
  IdSet(std::initializer_list<Id> ids) {
    for (const Id id : ids) insert(id);
  }

  // Reads the kernel's list format, such as "0-3,8". Blank text is the empty set.
  static std::expected<IdSet, std::string> parse(std::string_view list);
  std::string list() const;
  friend std::string to_string(const IdSet& set) { return set.list(); }

  // Throws std::out_of_range for an id past the limit.
  void insert(Id id) {
    words_.at(word_of(id)) |= bit_of(id);
    used_ = std::max(used_, word_of(id) + 1);
  }
  void erase(Id id) {
    if (contains(id)) words_[word_of(id)] &= ~bit_of(id);
    shorten();
  }

  bool contains(Id id) const {
    return word_of(id) < used_ && (words_[word_of(id)] & bit_of(id)) != 0;
  }
  bool contains(const IdSet& other) const {
    for (std::size_t word = 0; word < other.used_; ++word) {
      if ((other.words_[word] & ~words_[word]) != 0) return false;
    }
    return true;
  }
  bool meets(const IdSet& other) const {
    for (std::size_t word = 0; word < std::min(used_, other.used_); ++word) {
      if ((words_[word] & other.words_[word]) != 0) return true;
    }
    return false;
  }
  // The size of the intersection, without making it.
  std::size_t overlap(const IdSet& other) const {
    std::size_t count = 0;
    for (std::size_t word = 0; word < std::min(used_, other.used_); ++word) {
      if (const auto both = words_[word] & other.words_[word]; both != 0) {
        count += static_cast<std::size_t>(std::popcount(both));
      }
    }
    return count;
  }
  std::size_t size() const { return overlap(*this); }
  bool empty() const { return used_ == 0; }
  Id front() const { return *begin(); }

  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {}; }

  IdSet& operator|=(const IdSet& other) {
    for (std::size_t word = 0; word < other.used_; ++word) words_[word] |= other.words_[word];
    used_ = std::max(used_, other.used_);
    return *this;
  }
  IdSet& operator&=(const IdSet& other) {
    for (std::size_t word = 0; word < used_; ++word) words_[word] &= other.words_[word];
    return shorten();
  }
  IdSet& operator-=(const IdSet& other) {
    for (std::size_t word = 0; word < used_; ++word) words_[word] &= ~other.words_[word];
    return shorten();
  }
  friend IdSet operator|(const IdSet& a, const IdSet& b) { return with(a, &IdSet::operator|=, b); }
  friend IdSet operator&(const IdSet& a, const IdSet& b) { return with(a, &IdSet::operator&=, b); }
  friend IdSet operator-(const IdSet& a, const IdSet& b) { return with(a, &IdSet::operator-=, b); }

  friend bool operator==(const IdSet& a, const IdSet& b) {
    return a.used_ == b.used_ &&
           std::equal(a.words_.begin(), a.words_.begin() + a.used_, b.words_.begin());
  }
  // Orders sets as their sorted lists of ids.
  friend bool operator<(const IdSet& a, const IdSet& b) {
    return std::ranges::lexicographical_compare(a, b);
  }

 private:
  static std::size_t word_of(Id id) { return static_cast<std::size_t>(id) / 64; }
  static std::uint64_t bit_of(Id id) { return 1ULL << (static_cast<std::size_t>(id) % 64); }

  static IdSet with(const IdSet& a, IdSet& (IdSet::*change)(const IdSet&), const IdSet& b) {
    IdSet result = a;
    (result.*change)(b);
    return result;
  }

  IdSet& shorten() {
    while (used_ > 0 && words_[used_ - 1] == 0) --used_;
    return *this;
  }

  std::size_t next(std::size_t from) const {
    for (std::size_t word = from / 64; word < used_; ++word, from = 0) {
      if (const auto rest = words_[word] & (~0ULL << (from % 64)); rest != 0) {
        return word * 64 + static_cast<std::size_t>(std::countr_zero(rest));
      }
    }
    return Limit;
  }

  std::size_t used_ = 0;  // Words from here on are zero, and the one before is not.
  std::array<std::uint64_t, Limit / 64> words_{};
};

using CpuSet = IdSet<CpuId, 4096>;
using NodeSet = IdSet<NumaId, 256>;

}  // namespace qrmd
