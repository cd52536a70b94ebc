#include "tpm/provisioning/messages.hpp"

#include <fmt/core.h>

namespace qhsm::tpm {
namespace {

constexpr std::uint8_t kFormat = 1;

// A line of text, so that a person can tell what a file is.
std::string title_of(std::string_view kind) { return fmt::format("qhsm provisioning {}\n", kind); }

Bytes framed(std::string_view kind, ByteView body) {
  const Bytes file = concat({bytes_of(title_of(kind)), {&kFormat, 1}, body});
  return concat({file, sha256({file})});
}

template <class Message>
Message decode(std::string_view kind, ByteView file, Message (*read)(CborReader&)) {
  const auto refusal = [&](std::string_view why) {
    return Error(CKR_DATA_INVALID, fmt::format("the {} {}", kind, why));
  };
  const std::string title = title_of(kind);
  if (!text_of(file).starts_with(title)) {
    throw Error(CKR_DATA_INVALID,
                fmt::format("this is not a provisioning {}, or it was altered", kind));
  }
  if (file.size() <= title.size() + kDigestSize ||
      !same_bytes(sha256({file.first(file.size() - kDigestSize)}), file.last(kDigestSize))) {
    throw refusal("was altered or cut short: its checksum is wrong");
  }
  if (file[title.size()] != kFormat) throw refusal("is in the format of a later release");
  try {
    CborReader in(file.first(file.size() - kDigestSize).subspan(title.size() + 1));
    Message message = read(in);
    in.finish();
    return message;
  } catch (const Error& error) {
    throw refusal(std::string("was altered: ") + error.what());
  }
}

Request read_request(CborReader& in) {
  in.array_of(3);
  return {to_bytes(in.bytes()), read_object(in), read_pcrs(in)};
}

Bundle read_bundle(CborReader& in) {
  in.array_of(6);
  return {.endorsement_name = to_bytes(in.bytes()),
          .binding_key = read_object(in),
          .pcrs = read_pcrs(in),
          .credential = {to_bytes(in.bytes()), to_bytes(in.bytes())},
          .owner_point = to_bytes(in.bytes_of_size(1 + 2 * kDigestSize)),
          .ciphertext = to_bytes(in.bytes())};
}

}  // namespace

Bytes encode(const Request& request) {
  CborWriter out;
  write(out.array(3).bytes(request.certificate), request.binding_key);
  write(out, request.claimed);
  return framed("request", out.view());
}

Request decode_request(ByteView file) { return decode("request", file, read_request); }

Bytes header_of(const Bundle& bundle) {
  CborWriter out;
  write(out.array(6).bytes(bundle.endorsement_name), bundle.binding_key);
  write(out, bundle.pcrs);
  out.bytes(bundle.credential.encrypted_seed).bytes(bundle.credential.wrapped_secret);
  return out.bytes(bundle.owner_point).to_bytes();
}

Bytes encode(const Bundle& bundle) {
  return framed("bundle",
                concat({header_of(bundle), CborWriter().bytes(bundle.ciphertext).view()}));
}

Bundle decode_bundle(ByteView file) { return decode("bundle", file, read_bundle); }

std::string fingerprint_of(ByteView file) { return to_hex(file.last(kDigestSize)); }

}  // namespace qhsm::tpm
