// What admins sign: a new generation of the group file, an order, or both. As text it is a group
// file, which a new node can join, with the order in comment lines.
#pragma once

#include "threshold/wire/history.hpp"
#include "threshold/wire/order.hpp"

namespace qhsm::client {

class Proposal {
 public:
  // So far it changes nothing.
  explicit Proposal(const wire::History& history) : files_(history.files_after(0)) {}
  // A new group.
  explicit Proposal(wire::GroupFile first) : files_{std::move(first)}, has_new_file_(true) {}
  // A plain group file is taken as proposing its last generation.
  static Proposal read(const std::string& path);
  std::string format() const;

  // To edit, before adding an order or a signature.
  wire::GroupFile& new_generation();
  wire::Order& add_order(wire::Action action, wire::Millis life);

  // All generations, from the first.
  const std::vector<wire::GroupFile>& files() const { return files_; }
  bool has_new_file() const { return has_new_file_; }
  // The generation before the new one, or the first itself.
  const wire::GroupFile& authority() const;
  const std::optional<wire::Order>& order() const { return order_; }
  // Whether it lists a node that has yet to join.
  bool adds_nodes() const;

  // Throws unless the content makes sense and `admin` has a say in it.
  void sign(const wire::Identity& admin);
  unsigned missing_signatures() const;
  // Everything that it changes, a line each, for a signer to read.
  std::vector<std::string> summary() const;

 private:
  Proposal() = default;

  std::vector<wire::GroupFile> files_;
  bool has_new_file_ = false;
  std::optional<wire::Order> order_;
};

}  // namespace qhsm::client
