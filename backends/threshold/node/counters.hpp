#pragma once

#include <array>
#include <atomic>

#include "threshold/wire/message.hpp"

namespace qhsm::node {

// What a client can do that counts against a quota and goes into the audit log.
enum class Use : std::uint8_t { create, rsa, ecdsa, eddsa, ecdh, sign, decrypt, agree };
inline constexpr std::array kUseNames{"create", "rsa",  "ecdsa",   "eddsa",
                                      "ecdh",   "sign", "decrypt", "agree"};

// Since the node started. Any thread may add to them.
struct Counters {
  using Count = std::atomic<std::uint64_t>;

  std::array<Count, kUseNames.size()> uses{};
  std::array<Count, static_cast<std::size_t>(wire::Reason::last) + 1> refusals{};
  Count rsa_passes = 0;
  Count handshakes = 0;
  Count failed_handshakes = 0;
  Count switches = 0;
  Count failed_ceremonies = 0;
  Count connections = 0;  // Open now.
};

}  // namespace qhsm::node
