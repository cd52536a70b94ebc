#pragma once

#include <cstddef>

namespace qhsm {

// Libraries and compilers leave pieces of secrets in dead stack frames and in registers. When this
// scope ends it clears the registers and the stack below the function that declares it. It cannot
// clear that function's own frame, so declare it in a caller of the code that handles secrets.
class WipeScope {
 public:
  // Bytes of stack: enough for symmetric primitives, and for everything else.
  static constexpr std::size_t kShallow = std::size_t{4} << 10;
  static constexpr std::size_t kDeep = std::size_t{20} << 10;

  explicit WipeScope(std::size_t depth = kDeep) : depth_(depth) {}
  WipeScope(const WipeScope&) = delete;
  WipeScope& operator=(const WipeScope&) = delete;
  ~WipeScope();

 private:
  std::size_t depth_;
};

// Clears the vector registers and the integer ones that a call may change.
void wipe_registers() noexcept;

}  // namespace qhsm
