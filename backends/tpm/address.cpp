#include "tpm/address.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <sys/un.h>

#include "base/error.hpp"
#include "tpm/words.hpp"

namespace qhsm::tpm {
namespace {

constexpr std::size_t kMaxTctiSize = 200;

std::optional<Address> device_at(std::string_view path) {
  std::string_view number = path;
  if (!consume(number, "/dev/tpmrm") && !consume(number, "/dev/tpm")) return std::nullopt;
  if (!decimal(number, 255)) return std::nullopt;
  return Address{Address::Kind::device, std::string(path)};
}

bool is_loopback(const std::string& host) {
  in_addr parsed{};
  return inet_pton(AF_INET, host.c_str(), &parsed) == 1 &&
         ntohl(parsed.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

std::optional<Address> swtpm_at(std::string_view settings) {
  if (consume(settings, "path=")) {
    if (!settings.starts_with('/') || settings.size() >= sizeof(sockaddr_un::sun_path)) {
      return std::nullopt;
    }
    return Address{Address::Kind::unix_socket, std::string(settings)};
  }
  Address address{Address::Kind::tcp, "127.0.0.1", 2321};
  for (std::string_view word : words_of(settings, ", ")) {
    if (consume(word, "host=")) {
      if (word != "localhost") address.place = word;
    } else if (consume(word, "port=")) {
      address.port = static_cast<std::uint16_t>(decimal(word, UINT16_MAX).value_or(0));
    } else {
      return std::nullopt;
    }
  }
  if (address.port == 0 || !is_loopback(address.place)) return std::nullopt;
  return address;
}

std::optional<Address> address_in(std::string_view tcti) {
  if (tcti.size() > kMaxTctiSize || tcti.find('\0') != std::string_view::npos) return std::nullopt;
  if (tcti == "device") tcti = kDefaultTcti;
  if (tcti == "swtpm") return swtpm_at("");
  if (consume(tcti, "swtpm:")) return swtpm_at(tcti);
  consume(tcti, "device:");
  return device_at(tcti);
}

}  // namespace

std::string Address::text() const {
  if (kind == Kind::tcp) return fmt::format("swtpm:host={},port={}", place, port);
  return (kind == Kind::device ? "device:" : "swtpm:path=") + place;
}

Address parse_address(std::string_view tcti) {
  if (std::optional<Address> address = address_in(tcti)) return *address;
  throw Error(CKR_ARGUMENTS_BAD,
              fmt::format("the TCTI \"{}\" is not accepted: use device:/dev/tpmrmN, "
                          "device:/dev/tpmN, swtpm:host=127.0.0.1,port=N or swtpm:path=/SOCKET",
                          tcti.substr(0, std::min(tcti.find('\0'), kMaxTctiSize))));
}

}  // namespace qhsm::tpm
