#include "tpm/swtpm.hpp"

#include <sodium.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <stdexcept>

#include "base/bytes.hpp"

namespace qhsm::test {
namespace {

constexpr std::array<std::uint8_t, 32> kMeasurement = {1};

}  // namespace

TpmMaker::TpmMaker() {
  write_file(dir_ / "ca.conf", "statedir = " + dir_.path().string() + "\nsigningkey = " +
                                   dir_ / "signkey.pem" + "\nissuercert = " + issuer_certificate() +
                                   "\ncertserial = " + dir_ / "serial" + "\n");
  write_file(dir_ / "ca.options",
             "--platform-manufacturer Test\n--platform-version 1\n--platform-model Test\n");
  write_file(dir_ / "setup.conf",
             "create_certs_tool = swtpm_localca\ncreate_certs_tool_config = " + dir_ / "ca.conf" +
                 "\ncreate_certs_tool_options = " + dir_ / "ca.options" + "\n");
}

void TpmMaker::make(const std::string& state_dir) const {
  run_ok({"swtpm_setup", "--tpm2", "--tpm-state", state_dir, "--create-ek-cert", "--pcr-banks",
          "sha256", "--config", dir_ / "setup.conf"});
}

Swtpm::Swtpm(const Options& options) : options_(options) { make(); }

void Swtpm::make() {
  std::filesystem::create_directory(dir_ / "state");
  if (options_.maker != nullptr) options_.maker->make(dir_ / "state");
  start();
  tool({"tpm2_dictionarylockout", "--setup-parameters", "--recovery-time=600",
        "--lockout-recovery-time=600", "--max-tries=" + std::to_string(options_.max_tries)});
}

// tpm2-tools need two adjacent ports. These lie between those of swtpm.sh and those that the kernel
// hands out. An abstract socket name keeps other tests off them while this TPM is stopped.
void Swtpm::reserve_ports() {
  for (int attempt = 0; attempt < 100; ++attempt) {
    port_ = 31000 + 2 * static_cast<int>(randombytes_uniform(850));
    sockaddr_un name{.sun_family = AF_UNIX};
    ("qhsm-test-port-" + std::to_string(port_)).copy(name.sun_path + 1, sizeof name.sun_path - 1);
    reservation_ = FileDescriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (bind(reservation_.get(), reinterpret_cast<sockaddr*>(&name), sizeof name) == 0) return;
  }
  throw std::runtime_error("no ports are free for swtpm");
}

bool Swtpm::try_start() {
  const std::string ready = dir_ / "pid";  // Written once both ports are bound.
  std::filesystem::remove(ready);
  const std::string loopback = "type=tcp,bindaddr=127.0.0.1,port=";
  process_.emplace(
      Child::spawn({"swtpm", "socket", "--tpm2", "--tpmstate", "dir=" + dir_ / "state", "--pid",
                    "file=" + ready, "--server", loopback + std::to_string(port_), "--ctrl",
                    loopback + std::to_string(port_ + 1), "--flags", "not-need-init,startup-clear"},
                   dir_ / "log"));
  while (!std::filesystem::exists(ready)) {
    siginfo_t ended{};
    waitid(P_PID, process_->pid(), &ended, WEXITED | WNOHANG | WNOWAIT);
    if (ended.si_pid != 0) return false;
    usleep(2000);
  }
  return true;
}

void Swtpm::start() {
  const bool keeps_port = port_ != 0;
  for (int attempt = 0; attempt < 20; ++attempt) {
    if (!keeps_port) reserve_ports();
    if (try_start()) return;
  }
  throw std::runtime_error("swtpm did not start: " + read_file(dir_ / "log"));
}

void Swtpm::stop() { process_.reset(); }

void Swtpm::replace() {
  stop();
  std::filesystem::remove_all(dir_ / "state");
  make();
}

std::string Swtpm::tcti() const { return "swtpm:host=127.0.0.1,port=" + std::to_string(port_); }

std::string Swtpm::tool(std::vector<std::string> command) const {
  command.insert(command.begin() + 1, "--tcti=" + tcti());
  return run_ok(command);
}

void Swtpm::extend(unsigned pcr) const {
  tool({"tpm2_pcrextend", std::to_string(pcr) + ":sha256=" + to_hex(kMeasurement)});
}

std::string Swtpm::pcr(unsigned pcr) const {
  const std::string listing = tool({"tpm2_pcrread", "sha256:" + std::to_string(pcr)});
  return to_hex(from_hex(listing.substr(listing.find("0x") + 2, 64)).value());
}

std::string Swtpm::pcr_after_extend(unsigned pcr) const {
  const Bytes input = concat({from_hex(this->pcr(pcr)).value(), kMeasurement});
  std::array<std::uint8_t, crypto_hash_sha256_BYTES> value{};
  crypto_hash_sha256(value.data(), input.data(), input.size());
  return to_hex(value);
}

std::string Swtpm::loaded() const {
  return tool({"tpm2_getcap", "handles-transient"}) +
         tool({"tpm2_getcap", "handles-loaded-session"}) +
         tool({"tpm2_getcap", "handles-saved-session"});
}

unsigned Swtpm::failed_tries() const {
  const std::string listing = tool({"tpm2_getcap", "properties-variable"});
  const std::size_t value = listing.find("0x", listing.find("TPM2_PT_LOCKOUT_COUNTER"));
  return std::stoul(listing.substr(value), nullptr, 16);
}

}  // namespace qhsm::test
