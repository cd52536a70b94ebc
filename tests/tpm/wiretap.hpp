// A relay in front of the test's own swtpm, which records the traffic and can interfere with it.
#pragma once

#include <functional>
#include <mutex>
#include <thread>

#include "base/bytes.hpp"
#include "base/owned.hpp"
#include "tpm/swtpm.hpp"

namespace qhsm::test {

class Wiretap {
 public:
  // Runs on the relay's thread, once the TPM has answered `command`. It may change the response;
  // with an empty one the connection is just closed.
  using Hook = std::function<void(std::uint32_t command, Bytes& response)>;

  explicit Wiretap(const Swtpm& tpm);
  ~Wiretap();

  std::string tcti() const;
  void on_response(Hook hook);
  // Whether any eight bytes in a row of `value` have passed, in either direction.
  bool saw_part_of(ByteView value);

 private:
  void relay(int client);

  FileDescriptor listener_;
  int port_;
  int tpm_port_;
  std::mutex mutex_;
  Hook hook_;
  std::string traffic_;
  std::thread thread_;
};

}  // namespace qhsm::test
