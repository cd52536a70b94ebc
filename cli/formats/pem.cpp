#include "formats/pem.hpp"

#include <fmt/core.h>
#include <openssl/pem.h>

#include <stdexcept>

#include "base/owned.hpp"
#include "formats/text.hpp"

namespace qhsm::cli {
namespace {

constexpr std::string_view kBegin = "-----BEGIN ";
constexpr std::string_view kEnd = "-----END ";
constexpr std::string_view kDashes = "-----";
constexpr std::size_t kLongestKind = 64;

PemBlock block_of(std::string_view kind, std::string_view body) {
  PemBlock block{.kind = std::string(kind)};
  // Base64 has no colon, so only headers stand before the last one.
  const std::size_t colon = body.rfind(':');
  std::string_view headers = body.substr(0, colon == body.npos ? 0 : body.find('\n', colon));
  body.remove_prefix(headers.size());
  while (!headers.empty()) {
    const std::string_view line = take_line(headers);
    if (line.empty()) continue;
    if (!line.starts_with("Proc-Type:") && !line.starts_with("DEK-Info:")) {
      throw std::runtime_error(fmt::format("its {} block has a line that is not base64", kind));
    }
    block.headers.append(line).push_back('\n');
  }
  auto content = decode_base64(body);
  if (!content || content->empty()) {
    throw std::runtime_error(fmt::format("its {} block is not valid base64", kind));
  }
  block.content = std::move(*content);
  return block;
}

}  // namespace

// OpenSSL's own reader skips an indented block in silence, which would drop part of a chain.
std::vector<PemBlock> pem_blocks(std::string_view text) {
  std::vector<PemBlock> blocks;
  while (true) {
    const std::size_t begin = text.find(kBegin);
    if (text.substr(0, begin).find(kEnd) != text.npos) {
      throw std::runtime_error("it has a PEM END line with no BEGIN line");
    }
    if (begin == text.npos) return blocks;
    text.remove_prefix(begin + kBegin.size());
    const std::string_view kind = text.substr(0, text.find(kDashes));
    if (kind.size() == text.size() || kind.size() > kLongestKind || kind.find('\n') != kind.npos) {
      throw std::runtime_error("one of its PEM BEGIN lines is damaged");
    }
    text.remove_prefix(kind.size() + kDashes.size());
    const std::string last_line = fmt::format("{}{}{}", kEnd, kind, kDashes);
    const std::size_t end = text.find(last_line);
    if (end == text.npos) {
      throw std::runtime_error(fmt::format("its {} block is cut short: it has no END line", kind));
    }
    blocks.push_back(block_of(kind, text.substr(0, end)));
    text.remove_prefix(end + last_line.size());
  }
}

SecretBytes to_pem(const char* kind, ByteView der) {
  const Owned<BIO, BIO_free> out(BIO_new(BIO_s_secmem()));
  if (!out || PEM_write_bio(out.get(), kind, "", der.data(), static_cast<long>(der.size())) <= 0) {
    throw std::bad_alloc();
  }
  char* text = nullptr;
  const long size = BIO_get_mem_data(out.get(), &text);
  return SecretBytes(bytes_of({text, static_cast<std::size_t>(size)}));
}

}  // namespace qhsm::cli
