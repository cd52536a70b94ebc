// One identity's way into a group: an application's token, an admin or an observer.
#pragma once

#include <map>

#include "threshold/client/known_group.hpp"
#include "threshold/client/link.hpp"

namespace qhsm::client {

inline constexpr std::chrono::seconds kDefaultTimeout{5};

// Any number of threads may use one. Making one costs no round trip.
class Client {
 public:
  Client(std::shared_ptr<KnownGroup> group, wire::Identity identity, Duration timeout,
         Faults faults);

  KnownGroup& group() const { return *group_; }
  const wire::Identity& identity() const { return *identity_; }
  Duration timeout() const { return timeout_; }

  // In the order of their numbers. Links last as long as the client.
  Links links(const threshold::Membership& members);
  Links newest_links() { return links(*group_->history()->membership()); }
  // The nodes of `generation` and later ones that are not in the newest.
  Links former_links(std::uint64_t generation = 1);
  Link& link(const wire::IdentityKey& node);

  // The numbers of `nodes`, from 1, in the order to ask them: the healthy ones by turns, then the
  // others.
  threshold::NodeSet by_preference(const Links& nodes);

 private:
  Link& link_locked(const wire::IdentityKey& node);

  const std::shared_ptr<KnownGroup> group_;
  const std::shared_ptr<const wire::Identity> identity_;
  const Duration timeout_;
  const Faults faults_;
  std::atomic<unsigned> turn_;
  std::mutex mutex_;
  std::optional<wire::TlsContext> tls_;
  std::map<wire::IdentityKey, Link> links_;
  std::uint64_t placed_ = 0;  // The generations whose nodes have links.
};

// As anyone who has the group file.
Client observe(std::shared_ptr<KnownGroup> group, Duration timeout = kDefaultTimeout);

}  // namespace qhsm::client
