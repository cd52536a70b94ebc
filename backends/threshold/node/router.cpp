#include "threshold/node/router.hpp"

namespace qhsm::node {

void Router::dispatch(Slot slot, std::shared_ptr<Session> session, ByteView message) const {
  const ConnectionPtr connection = slot.connection();
  std::optional<wire::Envelope> envelope;
  try {
    envelope = wire::open_envelope(message);
  } catch (const MalformedCbor& error) {
    Call(core_, std::move(slot), nullptr, 0).refuse({.text = error.what()});
    connection->close(error.what());
    return;
  }
  const auto call =
      std::make_shared<Call>(core_, std::move(slot), std::move(session), envelope->tag);
  call->attempt([&] {
    const Route& route = routes_.at(static_cast<std::size_t>(envelope->kind));
    refuse_unless(route.roles != 0, Reason::invalid, "this node takes no such request");
    refuse_unless((route.roles & call->party().role) != 0, Reason::not_granted,
                  "this identity may not make such a request");
    route.handle(call, *envelope);
  });
}

}  // namespace qhsm::node
