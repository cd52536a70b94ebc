#pragma once

#include "threshold/wire/channel.hpp"

namespace qhsm::wire {

// The peer has refused this side's identity.
struct NotAdmitted : ChannelError {
  using ChannelError::ChannelError;
};

}  // namespace qhsm::wire
