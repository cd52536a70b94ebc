#pragma once

#include "threshold/wire/message.hpp"

namespace qhsm::node {

using wire::Reason;

// Thrown to answer a request with a refusal.
struct Refused : std::runtime_error {
  Refused(Reason cause, const std::string& text, std::vector<threshold::CertifiedRecord> held = {})
      : std::runtime_error(text), reason(cause), records(std::move(held)) {}

  Reason reason;
  std::vector<threshold::CertifiedRecord> records;
};

inline void refuse_unless(bool holds, Reason reason, const char* text) {
  if (!holds) throw Refused(reason, text);
}

}  // namespace qhsm::node
