#pragma once

#include "threshold/node/acceptor.hpp"
#include "threshold/node/router.hpp"

namespace qhsm::node {

// Incoming connections. When there are too many, the least promising one goes and the newcomer
// stays, so that holding connections open keeps nobody else out.
class Server {
 public:
  Server(Core& core, const Router& router, std::string_view address);
  ~Server();

 private:
  struct Visitor {
    ConnectionPtr connection;
    std::shared_ptr<Session> session;
  };

  void take(FileDescriptor socket);
  void admit(const ConnectionPtr& connection);
  bool evict_stranger();
  void sweep();

  Core& core_;
  const Router& router_;
  std::mutex mutex_;
  std::list<Visitor> strangers_;  // Still in their handshake, oldest first.
  std::map<IdentityKey, std::list<Visitor>> known_;
  Acceptor acceptor_;
};

}  // namespace qhsm::node
