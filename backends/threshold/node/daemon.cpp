#include "threshold/node/daemon.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/un.h>

#include "threshold/node/catalogue.hpp"
#include "threshold/node/ecdsa_service.hpp"
#include "threshold/node/epoch_proofs.hpp"
#include "threshold/node/gossip.hpp"
#include "threshold/node/metrics.hpp"
#include "threshold/node/orders.hpp"
#include "threshold/node/pid_file.hpp"
#include "threshold/node/server.hpp"
#include "threshold/node/share_service.hpp"
#include "threshold/node/whole_keys.hpp"

namespace qhsm::node {
namespace {

void prepare_process() {
  require(prctl(PR_SET_DUMPABLE, 0) == 0, CKR_FUNCTION_FAILED, "cannot make the node undumpable");
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

// systemd's readiness protocol: one datagram to a path, or to an abstract name after '@'.
void notify(std::string_view state) {
  const char* variable = secure_getenv("NOTIFY_SOCKET");
  const std::string_view name = variable != nullptr ? variable : "";
  sockaddr_un address{.sun_family = AF_UNIX};
  if (name.empty() || name.size() >= sizeof address.sun_path) return;
  name.copy(address.sun_path, name.size());
  if (name.front() == '@') address.sun_path[0] = '\0';
  const FileDescriptor sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (sendto(sender.get(), state.data(), state.size(), MSG_NOSIGNAL,
             reinterpret_cast<const sockaddr*>(&address),
             static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name.size())) < 0) {
    log(Severity::warning, "cannot notify the service manager");
  }
}

// The parts that only a node with shares has.
struct ShareHolder {
  ShareHolder(Core& core, Router& router, KeyLife& life, OrderBook& book)
      : peers(core),
        ceremonies(core, router, peers, life, book),
        proofs(core, router, peers, ceremonies),
        shares(core, router),
        ecdsa(core, router, peers) {}

  Peers peers;
  Ceremonies ceremonies;
  EpochProofs proofs;
  ShareService shares;
  EcdsaService ecdsa;
};

void run(Core& core, const std::string& address) {
  const std::uint64_t shields = shield_generation();
  core.loop.every(1s, [&core, shields] {
    if (shield_generation() != shields) core.loop.stop();
  });
  {
    const std::array workers{&core.keeper, &core.scribe, &core.helper};
    const OnExit stop([&] { std::ranges::for_each(workers, &Worker::stop); });
    std::ranges::for_each(workers, &Worker::start);
    core.audit.record("node", "start", address);
    log(Severity::info,
        fmt::format("{} of group {} serves {} keys on {}",
                    core.authority.policy()->name_of(core.self()),
                    core.authority.policy()->file().name, core.keys.held_count(), address));
    notify("READY=1");
    core.loop.run(core.threads);
    notify("STOPPING=1");
  }
  require(shield_generation() == shields, CKR_DEVICE_ERROR,
          "a secret in memory was altered, so all were wiped: check the hardware, then restart");
  core.audit.record("node", "stop", "");
  core.audit.flush();
  core.save_quotas();
  core.rows.write_deferred();
  core.rows.scrub();
  log(Severity::info, "stopped");
}

}  // namespace

void serve(const Directory& directory, const ServeOptions& options) {
  prepare_process();
  OpenedNode node(directory);
  const PidFile pid_file(directory.path);
  Core core(node, options.threads != 0 ? options.threads
                                       : std::max(1U, std::thread::hardware_concurrency()));
  const PolicyPtr policy = core.authority.policy();
  Router router(core);
  OrderBook book(core);
  KeyLife life(core, router);
  std::optional<WholeKeys> whole;
  std::optional<ShareHolder> split;
  Custody& custody = [&]() -> Custody& {
    const WipeScope wipe;
    if (policy->file().holds_whole_keys()) return whole.emplace(core, router, life);
    return split.emplace(core, router, life, book).ceremonies;
  }();
  life.attach(custody);

  StatusBoard board(core, router, custody);
  GroupFiles files(core, router, custody, board);
  Catalogue catalogue(core, router);
  Orders orders(core, router, book, life, custody, board);
  std::optional<Gossip> gossip;
  if (split) gossip.emplace(core, router, split->peers, files, life);

  const std::string address =
      options.listen.empty() ? policy->history().find_node(core.self())->address : options.listen;
  Server server(core, router, address);
  std::optional<Metrics> metrics;
  if (!options.metrics.empty()) metrics.emplace(core, board, options.metrics);
  run(core, address);
}

}  // namespace qhsm::node
