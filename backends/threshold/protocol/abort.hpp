// Every check of the protocols has a name, and a failure names the party at fault if it is known.
#pragma once

#include <string_view>

#include "base/error.hpp"
#include "threshold/protocol/membership.hpp"

namespace qhsm::threshold {

// The numbers are sent: add to the end only, and move kLastCheck.
enum class Check : std::uint8_t {
  malformed,
  membership,
  node_set,
  scalar_range,
  point,
  residue,
  unusable_key,
  unusable_shape,
  share_too_wide,
  use_not_allowed,
  commitment_count,
  constant_term,
  value_range,
  value,
  proof,
  seed,
  epoch_proof,
  certificate,
  vote,
  other_records,
  unknown_group,
  superseded,
  not_a_party,
  not_authorised,
  not_set_up,
  not_due,
  unknown_item,
  parent,
  old_version,
  future_version,
  uncertified_limit,
  key_changed,
  rolled_back,
  busy,
  timeout,
  rsa_input,
  other_context,
  nonce_points,
  degenerate,
  mask_points,
  mask_opening,
  message_size,
  nonce_spent,
  nonce_expired,
  own_commitment,
  signature_share,
};
inline constexpr Check kLastCheck = Check::signature_share;

// What went wrong, as a phrase for an operator.
std::string_view describe(Check check);

class Abort : public Error {
 public:
  explicit Abort(Check check, NodeId culprit = 0);
  Check check() const { return check_; }
  // Zero if it is the client, or cannot be told.
  NodeId culprit() const { return culprit_; }

 private:
  Check check_;
  NodeId culprit_;
};

inline void insist(bool holds, Check check, NodeId culprit = 0) {
  if (!holds) throw Abort(check, culprit);
}

}  // namespace qhsm::threshold
