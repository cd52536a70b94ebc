// The way of every change: drafted, signed by enough admins, then delivered.
#pragma once

#include "framework/command.hpp"
#include "threshold/client/administration.hpp"

namespace qhsm::cli {

Parameter admin_key_option();
// FILE, then `own`, then the options that say who signs and where the result goes.
std::vector<Parameter> with_signing(std::vector<Parameter> own);

void sign_with_given_keys(const Arguments& given, client::Proposal& proposal);
void say_next_steps(const client::Proposal& proposal, const std::string& path);

// One command's change to the group in FILE, which it first brings up to date.
class Change {
 public:
  explicit Change(const Arguments& given);

  client::Administration& group() { return group_; }
  wire::GroupFile& next_file() { return proposal_.new_generation(); }
  wire::Order& add_order(wire::Action action);
  // Signs, and then delivers it or, with --out, writes it for others to sign.
  void finish();

 private:
  const Arguments& given_;
  client::Administration group_;
  client::Proposal proposal_;
};

}  // namespace qhsm::cli
