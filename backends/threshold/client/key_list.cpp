#include "threshold/client/key_list.hpp"

namespace qhsm::client {
namespace {

// Far above real use: a node that cheats must not fill the client's memory.
constexpr std::size_t kMaxListSize = std::size_t{256} << 20;

}  // namespace

std::vector<wire::KeyInfo> list_keys(Call& call, bool skip_own) {
  const threshold::MembershipPtr members = call.client().group().history()->membership();
  call.ask_each(call.client().links(*members), wire::ListKeys{.skip_own = skip_own});
  struct Partial {
    std::vector<wire::KeyInfo> keys;
    std::size_t size = 0;
  };
  std::map<Link*, Partial> partial;
  std::vector<wire::KeyInfo> all;
  for (unsigned finished = 0; finished < members->k;) {
    const std::optional<Outcome> outcome = call.next();
    if (!outcome || call.expired()) call.fail();
    std::optional<wire::KeyList> page = call.reply<wire::KeyList>(*outcome);
    if (!page) continue;
    auto& [keys, size] = partial[outcome->node];
    std::ranges::move(page->keys, std::back_inserter(keys));
    size += outcome->message.size();
    if (size > kMaxListSize) {
      call.blame(*outcome->node, Fault::suspect, "its list of keys does not end");
    } else if (page->more && !page->keys.empty()) {
      call.ask(*outcome->node, wire::ListKeys{keys.back().id, skip_own});
    } else {
      std::ranges::move(keys, std::back_inserter(all));
      ++finished;
    }
  }
  call.exchange().forget();
  return all;
}

}  // namespace qhsm::client
