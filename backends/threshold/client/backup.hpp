// Backups of a group: each node's shares, which only that node's custodian can open.
#pragma once

#include "threshold/client/client.hpp"
#include "threshold/client/proposal.hpp"

namespace qhsm::client {

// Backups that fit together, from as many nodes as answer and have a custodian. Throws unless there
// are at least k.
std::vector<wire::BackupFile> take_backups(Client& client, const wire::Order& order);

// Which new node takes each backup. Throws unless there are enough, and they fit together.
std::vector<wire::StandIn> choose_stand_ins(const wire::History& before,
                                            const wire::GroupFile& after,
                                            std::span<const wire::BackupFile> backups);

// A custodian's step: opens the backup, and sends it to the one new node that the signed order
// names for it. Returns that node's name. Shares show which group they are of; whole keys do not,
// and need `pin`, which may otherwise be empty.
std::string load_backup(const Proposal& restore, const wire::BackupFile& backup,
                        const SecretBytes& custodian_key, ByteView pin);

}  // namespace qhsm::client
