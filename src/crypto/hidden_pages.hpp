#pragma once

#include <cstddef>

namespace qhsm {

// Memory, as well hidden as this process can get it. Write it once, before any fork: a child
// may share it with its parent.
class HiddenPages {
 public:
  enum class Kind {
    secret,    // memfd_secret: not even the kernel maps it.
    locked,    // Kept out of swap and core dumps.
    undumped,  // Kept out of core dumps only.
  };

  // Throws std::bad_alloc.
  explicit HiddenPages(std::size_t size);
  HiddenPages(const HiddenPages&) = delete;
  HiddenPages& operator=(const HiddenPages&) = delete;
  ~HiddenPages();

  void* get() const { return memory_; }
  Kind kind() const { return kind_; }

 private:
  std::size_t size_;
  void* memory_;
  Kind kind_ = Kind::secret;
};

}  // namespace qhsm
