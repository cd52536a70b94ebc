#pragma once

#include "base/error.hpp"

namespace qhsm::wire {

// The connection is lost, refused or has broken the protocol. Drop the channel.
struct ChannelError : Error {
  explicit ChannelError(const std::string& why) : Error(CKR_DEVICE_ERROR, why) {}
};

// The peer has refused this side's identity.
struct NotAdmitted : ChannelError {
  using ChannelError::ChannelError;
};

}  // namespace qhsm::wire
