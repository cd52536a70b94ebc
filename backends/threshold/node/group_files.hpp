#pragma once

#include "threshold/node/custody.hpp"
#include "threshold/node/router.hpp"
#include "threshold/node/status_board.hpp"

namespace qhsm::node {

// Hands out group files and takes later ones, which is how clients are granted and revoked.
class GroupFiles {
 public:
  GroupFiles(Core& core, Router& router, Custody& custody, StatusBoard& board);

  // On the keeper thread. Throws if they do not follow from those that the node has.
  void accept(std::span<const wire::GroupFile> files, const std::string& source);

 private:
  void give(const CallPtr& call, wire::GetGroupFiles& request);
  void take(const CallPtr& call, wire::OfferGroupFiles& request);

  Core& core_;
  Custody& custody_;
  StatusBoard& board_;
};

// As many of the files after `generation` as suit one message.
std::vector<wire::GroupFile> page_after(const wire::History& history, std::uint64_t generation);

}  // namespace qhsm::node
