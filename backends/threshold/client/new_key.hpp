#pragma once

#include "threshold/client/tracked_record.hpp"
#include "threshold/protocol/creation.hpp"

namespace qhsm::client {

using PlanCreation = std::function<threshold::Creation(const threshold::Membership& newest)>;

// Has all the nodes of the newest membership make a key, or take its shares. `plan` is called anew
// for each attempt, and what it throws is passed on.
threshold::CertifiedRecord create_key(Client& client, Epochs& epochs, const PlanCreation& plan);

}  // namespace qhsm::client
