#pragma once

#include "threshold/node/call.hpp"

namespace qhsm::node {

// Sends each request to its handler, if the sender has one of the handler's roles. What a handler
// throws becomes a refusal. Routes are added before the node serves.
class Router {
 public:
  explicit Router(Core& core) : core_(core) {}

  // `handler` runs on the thread that read the request, so it must not wait for anything.
  template <class Service, class Request>
  void add(unsigned roles, Service* service, void (Service::*handler)(const CallPtr&, Request&)) {
    route(Request::kKind) = {roles, [=](const CallPtr& call, const wire::Envelope& envelope) {
                               auto request = wire::read_body<Request>(envelope);
                               (service->*handler)(call, request);
                             }};
  }

  // `handler` runs on `worker`.
  template <class Service, class Request>
  void add(unsigned roles, Worker& worker, Service* service,
           void (Service::*handler)(const CallPtr&, Request&)) {
    route(Request::kKind) = {
        roles, [=, &worker](const CallPtr& call, const wire::Envelope& envelope) {
          auto request = std::make_shared<Request>(wire::read_body<Request>(envelope));
          worker.post([=] { call->attempt([&] { (service->*handler)(call, *request); }); },
                      call->party().role);
        }};
  }

  void dispatch(Slot slot, std::shared_ptr<Session> session, ByteView message) const;

 private:
  struct Route {
    unsigned roles = 0;
    std::function<void(const CallPtr&, const wire::Envelope&)> handle;
  };
  Route& route(wire::Kind kind) { return routes_.at(static_cast<std::size_t>(kind)); }

  Core& core_;
  std::array<Route, static_cast<std::size_t>(wire::Kind::last) + 1> routes_;
};

}  // namespace qhsm::node
