#include "threshold/protocol/failure.hpp"

namespace qhsm::threshold {

std::optional<Objection> objection_from(const std::function<void()>& action) {
  try {
    action();
    return std::nullopt;
  } catch (const PeerFault& fault) {
    return Objection{fault.check(), fault.node};
  } catch (const Abort& abort) {
    return Objection{abort.check()};
  } catch (const MalformedCbor&) {
    return Objection{Check::malformed};
  }
}

Failure failure_of(const Ledger& ledger, const Objection& objection,
                   const std::optional<IdentityKey>& source) {
  Failure failure{objection.check, objection.accused ? objection.accused : source,
                  std::string(describe(objection.check))};
  if (failure.culprit) failure.text = ledger.name_of(*failure.culprit) + ": " + failure.text;
  if (source && source != failure.culprit) failure.text += ", says " + ledger.name_of(*source);
  return failure;
}

bool is_race(Check check) {
  return check == Check::old_version || check == Check::parent || check == Check::not_due ||
         check == Check::not_set_up;
}

}  // namespace qhsm::threshold
