// libFuzzer's entry points, for the target named in QHSM_FUZZ.
#include "fuzz/targets.hpp"
#include "support/process.hpp"
#include "support/temp_dir.hpp"

namespace {
const qhsm::fuzz::Target* target = nullptr;
}

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  target = qhsm::fuzz::kTargets.at(qhsm::test::required_env("QHSM_FUZZ"));
  static const qhsm::test::TempDir corpus;
  int number = 0;
  for (const qhsm::Bytes& seed : target->seeds()) {
    qhsm::test::write_file(corpus / std::to_string(++number), qhsm::text_of(seed));
  }
  static std::vector<char*> with_corpus(*arguments, *arguments + *count);
  with_corpus.insert(with_corpus.end(), {const_cast<char*>(corpus.path().c_str()), nullptr});
  *arguments = with_corpus.data();
  ++*count;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  qhsm::fuzz::accepts(*target, {data, size});
  return 0;
}
