#pragma once

#include "threshold/node/key_life.hpp"
#include "threshold/wire/whole_messages.hpp"

namespace qhsm::node {

// The one node of a 1-of-1 group: it holds whole keys on its own backend.
class WholeKeys final : public Custody {
 public:
  WholeKeys(Core& core, Router& router, KeyLife& life);

  void erase(std::span<const ItemId> ids) override;
  void carry_out(const wire::Order& order, Done done) override;
  threshold::Backup backup() override;
  void load_backup(const wire::Order& order, ByteView part) override;
  void report(wire::Status& status) override;

 private:
  struct Stored;

  void generate(const CallPtr& call, wire::GenerateWhole& request);
  void import(const CallPtr& call, wire::ImportWhole& request);
  void admit(const CallPtr& call, const threshold::Uses& uses, HeldKey held);
  void serve(const Stored& stored);
  void use(const CallPtr& call, wire::UseWhole& request);

  Core& core_;
  KeyLife& life_;
  std::unique_ptr<KeyHolder> holder_;
};

}  // namespace qhsm::node
