#include "admin/diagnosis.hpp"

#include <fmt/core.h>
#include <p11-kit/p11-kit.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/timex.h>

#include <cstdlib>
#include <ctime>

#include "admin/installation.hpp"
#include "base/owned.hpp"
#include "crypto/hidden_pages.hpp"

namespace qhsm::cli {
namespace {

namespace fs = std::filesystem;
using enum Health;

constexpr rlim_t kEnoughLockedMemory = 64 * 1024;
constexpr std::uint64_t kClockSlackSeconds = 300;

// By loading its modules as an application would, though without starting them.
Finding registration_of(const fs::path& module) {
  p11_kit_be_quiet();
  const Owned<CK_FUNCTION_LIST*, p11_kit_modules_release> modules(
      p11_kit_modules_load(nullptr, P11_KIT_MODULE_UNMANAGED));
  for (CK_FUNCTION_LIST** each = modules.get(); each != nullptr && *each != nullptr; ++each) {
    const Owned<char, std::free> name(p11_kit_module_get_filename(*each));
    const fs::path file = name ? name.get() : "";
    std::error_code ignored;
    if (fs::equivalent(file, module, ignored))
      return {ok, "registration", "p11-kit loads the module"};
    if (file.filename() != module.filename()) continue;
    return {warning, "registration", "p11-kit loads another copy of the module: " + file.string()};
  }
  return {warning, "registration",
          fmt::format("p11-kit does not load the module, so applications need its path; install "
                      "QuorumHSM, or put the line 'module: {}' in {}/modules/qhsm.module",
                      module.string(), geteuid() == 0 ? "/etc/pkcs11" : "~/.config/pkcs11")};
}

Finding clock() {
  timex state{};
  const int result = adjtimex(&state);
  if (result >= 0 && result != TIME_ERROR) return {ok, "clock", "synchronised"};
  return {warning, "clock",
          "not known to be synchronised, which nodes and audit logs need; run 'timedatectl "
          "set-ntp true'"};
}

// The limit counts even if this process got its page: one under a system call filter needs mlock.
Finding locked_memory() {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  if (limit.rlim_cur >= kEnoughLockedMemory &&
      HiddenPages(1).kind() != HiddenPages::Kind::undumped) {
    return {ok, "locked memory", "available"};
  }
  return {
      warning, "locked memory",
      "too little is allowed, so the key that shields keys may reach swap; raise the limit with "
      "'ulimit -l 1024' or LimitMEMLOCK=1M"};
}

mode_t mode_of(const fs::path& path) { return static_cast<mode_t>(fs::status(path).permissions()); }

void check_home(const fs::path& home, Findings& findings) {
  if (!fs::exists(home)) {
    findings.push_back({ok, "folder", home.string() + " will be made with the first token"});
    return;
  }
  if ((mode_of(home) & S_IWOTH) != 0) {
    findings.push_back(
        {error, "folder",
         fmt::format("anyone can replace tokens; run 'chmod o-w {}'", home.string())});
  } else {
    findings.push_back({ok, "folder", home.string()});
  }
}

// The nearest folder above `file` that keeps its group out.
std::optional<fs::path> closed_to_group(const fs::path& file) {
  struct stat own{};
  if (stat(file.c_str(), &own) != 0 || (own.st_mode & S_IRGRP) == 0) return std::nullopt;
  for (fs::path folder = file.parent_path(); folder.has_relative_path();
       folder = folder.parent_path()) {
    struct stat status{};
    if (stat(folder.c_str(), &status) != 0) return folder;
    if ((status.st_mode & (status.st_gid == own.st_gid ? S_IXGRP : S_IXOTH)) == 0) return folder;
  }
  return std::nullopt;
}

void check_token(Token& token, Findings& findings) {
  const store::Header header = token.store().header();
  const fs::path& file = token.store().path();
  const std::size_t before = findings.size();
  const auto add = [&](Health health, std::string detail) {
    findings.push_back({health, "token " + header.label, std::move(detail)});
  };
  if ((mode_of(file) & S_IRWXO) != 0 || (mode_of(file.parent_path()) & S_IWOTH) != 0) {
    add(error, fmt::format("its files are open to every user; run 'chmod -R o= {}'",
                           file.parent_path().string()));
  }
  if (const auto folder = closed_to_group(file)) {
    add(error, fmt::format("it is shared, but its group cannot enter {}; run 'qhsm token share' "
                           "again, or keep the token in /var/lib/qhsm",
                           folder->string()));
  }
  if (token.store().read_only()) {
    add(warning, "you may use its keys but not change them; its owner can run 'qhsm token share'");
  }
  if (!header.has_user || header.user_locked()) {
    add(error, fmt::format("the user PIN is {}; run 'qhsm token reset-pin'",
                           header.has_user ? "locked" : "not set"));
  } else if (header.wrong_tries != 0) {
    add(warning, fmt::format("wrong PINs since the last login: {}; find what sends them before the "
                             "PIN locks",
                             header.wrong_tries));
  }
  if (header.key_made_at > static_cast<std::uint64_t>(std::time(nullptr)) + kClockSlackSeconds) {
    add(warning, "its master key was made in the future; set the clock, then 'qhsm token rotate'");
  }
  for (const store::Damage& damage : token.store().check().damage) {
    add(error, damage.what + "; run 'qhsm token check'");
  }
  for (const Fact& fact : token.backend()->facts()) {
    for (const auto& [prefix, health] : {std::pair{"error: ", error}, {"warning: ", warning}}) {
      if (!fact.value.starts_with(prefix)) continue;
      add(health, fact.name + ": " + fact.value.substr(std::string_view(prefix).size()));
    }
  }
  if (findings.size() == before) add(ok, fmt::format("{}, in {}", header.backend, file.string()));
}

// One check's failure must not hide the others' findings.
void attempt(Findings& findings, const std::string& check, const std::function<void()>& body) {
  try {
    body();
  } catch (const std::exception& failure) {
    findings.push_back({error, check, failure.what()});
  }
}

}  // namespace

Findings diagnose_machine() {
  Findings findings;
  attempt(findings, "module", [&] {
    const fs::path module = module_path();
    findings.push_back({ok, "module", module.string()});
    findings.push_back(registration_of(module));
  });
  findings.push_back(clock());
  findings.push_back(locked_memory());
  return findings;
}

Findings diagnose_tokens(TokenDirectory& directory) {
  Findings findings;
  attempt(findings, "folder", [&] {
    check_home(directory.home(), findings);
    const TokenDirectory::Listing listing = directory.scan();
    for (const std::string& problem : listing.problems) {
      findings.push_back({error, "tokens", problem});
    }
    std::set<std::string> labels;
    for (const auto& entry : listing.tokens) {
      Token& token = *entry.second;
      const std::string label = token.store().header().label;
      if (!labels.insert(label).second) {
        findings.push_back({warning, "token " + label,
                            fmt::format("another token has its label; run 'qhsm token rename "
                                        "pkcs11:slot-id={} NEW'",
                                        entry.first)});
      }
      attempt(findings, "token " + label, [&] { check_token(token, findings); });
    }
  });
  return findings;
}

}  // namespace qhsm::cli
