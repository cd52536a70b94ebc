#pragma once

#include "mechanism/collector.hpp"
#include "mechanism/mechanisms.hpp"

namespace qhsm {

// An encryption or decryption that gives nothing until it has all of its input.
class WholeOperation : public Operation {
 public:
  void update(ByteView part, Output& out) final {
    if (out.reserve(0)) input_.add(part);
  }

  void finish(ByteView last, Output& out) final {
    const ByteView input = input_.with(last);
    const std::size_t most = checked_output_size(input.size());
    if (out.is_query()) {
      out.reserve(most);
    } else {
      out.write(transform(input).expose());
    }
  }

 protected:
  WholeOperation(std::size_t limit, CK_RV too_long) : input_(limit, too_long) {}

 private:
  // An upper bound. Throws if no input has this size.
  virtual std::size_t checked_output_size(std::size_t input_size) const = 0;
  virtual SecretBytes transform(ByteView input) const = 0;

  Collector input_;
};

}  // namespace qhsm
