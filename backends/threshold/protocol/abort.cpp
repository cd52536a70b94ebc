#include "threshold/protocol/abort.hpp"

namespace qhsm::threshold {

std::string_view describe(Check check) {
  switch (check) {
    case Check::malformed:
      return "a message or record is malformed";
    case Check::membership:
      return "a group needs 2 to 16 different nodes and a threshold from 2 to their number";
    case Check::node_set:
      return "the set of nodes has the wrong size, or a repeated or unknown number";
    case Check::scalar_range:
      return "a scalar is not below the curve's order";
    case Check::point:
      return "a point is off the curve, outside its subgroup or the identity";
    case Check::residue:
      return "a number is not a unit below the modulus";
    case Check::unusable_key:
      return "the key cannot be split";
    case Check::unusable_shape:
      return "an ECDSA key needs at least 2k-1 nodes and a threshold k of at most 5";
    case Check::share_too_wide:
      return "an RSA key's shares would grow too wide; replace the key";
    case Check::use_not_allowed:
      return "the key was not made for this use";
    case Check::commitment_count:
      return "a dealing has the wrong number of commitments";
    case Check::constant_term:
      return "a dealing is not of the required value";
    case Check::value_range:
      return "a dealt value is out of range";
    case Check::value:
      return "a dealt value does not match its commitments";
    case Check::proof:
      return "a proof is not valid";
    case Check::seed:
      return "a seed does not match its hash";
    case Check::epoch_proof:
      return "the epoch key was not proved";
    case Check::certificate:
      return "a certificate is not valid";
    case Check::vote:
      return "a signature on the new records is not valid";
    case Check::other_records:
      return "the nodes arrived at different records";
    case Check::unknown_group:
      return "the group file is not known here";
    case Check::superseded:
      return "there is a newer group file";
    case Check::not_a_party:
      return "the sender or the receiver has no part in this";
    case Check::not_authorised:
      return "this needs a valid order, or the key's owner";
    case Check::not_set_up:
      return "the group is not set up yet; all its nodes must be running";
    case Check::not_due:
      return "the refresh is not due";
    case Check::unknown_item:
      return "a node does not hold the key";
    case Check::parent:
      return "the parent record is not the current one";
    case Check::old_version:
      return "the version is not above all that were joined";
    case Check::future_version:
      return "the version is over 5 minutes ahead; check the clocks";
    case Check::uncertified_limit:
      return "too many versions are uncertified; see the group's status";
    case Check::key_changed:
      return "the record is of another key";
    case Check::rolled_back:
      return "this node has lost a certified version; replace it by resharing";
    case Check::busy:
      return "a node cannot take part just now";
    case Check::timeout:
      return "no answer in time";
    case Check::rsa_input:
      return "the RSA input is out of range";
    case Check::other_context:
      return "the message belongs to another signature";
    case Check::nonce_points:
      return "the signers' nonce points are not consistent";
    case Check::degenerate:
      return "the nonce or its mask is zero";
    case Check::mask_points:
      return "the signers' mask points are not consistent";
    case Check::mask_opening:
      return "the masked nonce does not match the mask points";
    case Check::message_size:
      return "a message to sign with Ed25519 is at most 1 MiB";
    case Check::nonce_spent:
      return "the nonces have been used";
    case Check::nonce_expired:
      return "the nonces have expired";
    case Check::own_commitment:
      return "the signer's own commitment is not in the list";
    case Check::signature_share:
      return "a signature share is not valid";
  }
  return "an unknown check failed";
}

Abort::Abort(Check check, NodeId culprit)
    : Error(CKR_DEVICE_ERROR, (culprit == 0 ? "" : "node " + std::to_string(culprit) + ": ") +
                                  std::string(describe(check))),
      check_(check),
      culprit_(culprit) {}

}  // namespace qhsm::threshold
