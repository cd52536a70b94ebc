// What a store says about itself. It can be read before login, and login authenticates it.
#pragma once

#include <cstdint>
#include <string>

#include "base/bytes.hpp"

namespace qhsm::store {

// The numbers are stored.
enum class Role : std::uint8_t { user = 0, so = 1, recovery = 2 };

// The cost of Argon2id: 1 to 2048 MiB, and 1 to 32 passes.
struct PinCost {
  std::uint32_t memory_mib = 64;
  std::uint32_t passes = 3;
  bool operator==(const PinCost&) const = default;
};

struct Settings {
  std::uint32_t pin_try_limit = 10;                // For the user's PIN. 0: it never locks.
  std::uint64_t rotation_seconds = 30ULL * 86400;  // 0: a login never rotates the master key.
  PinCost pin_cost;                                // For PINs that are set from now on.
  std::uint32_t audit_limit_mib = 16;              // 1 to 4096. The oldest events go first.
  bool operator==(const Settings&) const = default;
};

struct Profile {
  std::string label;  // This, the serial and the backend's name: at most 255 bytes each.
  std::string serial;
  std::uint64_t slot_id = 0;
  std::string backend;
  Bytes backend_settings;  // At most 1 MiB.
  Settings settings;
  bool operator==(const Profile&) const = default;
};

struct Header : Profile {
  bool has_user = false;
  bool has_recovery = false;
  std::uint32_t wrong_tries = 0;  // Of the user's PIN, in a row. Never authenticated.
  std::uint64_t generation = 0;   // Of the master key, from 1.
  std::uint64_t key_made_at = 0;  // When that key was made, in Unix seconds.

  bool user_locked() const {
    return settings.pin_try_limit != 0 && wrong_tries >= settings.pin_try_limit;
  }
};

}  // namespace qhsm::store
