// Keys that the one node of a 1-of-1 group holds whole. KeyNote and ListKeys apply to them too.
// When the node's own backend refuses, Refusal::rv has its code.
#pragma once

#include "threshold/wire/key_messages.hpp"

namespace qhsm::wire {

struct GenerateWhole {
  static constexpr Kind kKind = Kind::generate_whole;
  using Reply = KeyInfo;
  PublicKey domain;  // These two as in KeySpec.
  unsigned bits = 0;
  threshold::Uses uses;

  static auto fields(auto& m) { return std::tie(m.domain, m.bits, m.uses); }
};

struct ImportWhole {
  static constexpr Kind kKind = Kind::import_whole;
  using Reply = KeyInfo;
  SecretBytes pair;  // A KeyPair, as write() encodes it.
  threshold::Uses uses;

  static auto fields(auto& m) { return std::tie(m.pair, m.uses); }
};

enum class Operation : std::uint8_t { sign, decrypt, agree, last = agree };

// The reply is what PrivateKey::rsa, sign or agree gives.
struct UseWhole {
  static constexpr Kind kKind = Kind::use_whole;
  using Reply = SecretBytes;
  ItemId key{};
  Operation operation = Operation::sign;
  Bytes input;  // An RSA block, SignInput::data, or the peer's public value.
  Bytes context;
  bool prehashed = false;

  static auto fields(auto& m) {
    return std::tie(m.key, m.operation, m.input, m.context, m.prehashed);
  }
};

}  // namespace qhsm::wire
