// bare_library p384|ed25519: signatures a second from Nettle or libsodium alone. They are the limit
// for the module on those curves, and have no `openssl speed` of their own.
#include <nettle/ecc-curve.h>
#include <nettle/ecdsa.h>
#include <nettle/knuth-lfib.h>
#include <sodium.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <string_view>

namespace {

using Message = std::array<std::uint8_t, 32>;

void print_rate(auto sign) {
  using Clock = std::chrono::steady_clock;
  const auto start = Clock::now();
  double count = 0;
  for (Message message{}; Clock::now() - start < std::chrono::milliseconds(500); ++count) {
    sodium_increment(message.data(), message.size());
    sign(message);
  }
  std::printf("%f\n", count / std::chrono::duration<double>(Clock::now() - start).count());
}

void time_p384() {
  // The cheapest generator, so that only the curve is timed.
  knuth_lfib_ctx state{};
  knuth_lfib_init(&state, 1);
  const auto draw = [](void* from, std::size_t size, std::uint8_t* out) {
    knuth_lfib_random(static_cast<knuth_lfib_ctx*>(from), size, out);
  };
  ecc_point point{};
  ecc_scalar key{};
  dsa_signature signature{};
  ecc_point_init(&point, nettle_get_secp_384r1());
  ecc_scalar_init(&key, point.ecc);
  dsa_signature_init(&signature);
  ecdsa_generate_keypair(&point, &key, &state, draw);
  print_rate([&](const Message& message) {
    ecdsa_sign(&key, &state, draw, message.size(), message.data(), &signature);
  });
  dsa_signature_clear(&signature);
  ecc_scalar_clear(&key);
  ecc_point_clear(&point);
}

void time_ed25519() {
  std::array<std::uint8_t, crypto_sign_PUBLICKEYBYTES> point{};
  std::array<std::uint8_t, crypto_sign_SECRETKEYBYTES> key{};
  std::array<std::uint8_t, crypto_sign_BYTES> signature{};
  crypto_sign_keypair(point.data(), key.data());
  print_rate([&](const Message& message) {
    crypto_sign_detached(signature.data(), nullptr, message.data(), message.size(), key.data());
  });
}

}  // namespace

int main(int count, char** arguments) {
  const std::string_view curve = count == 2 ? arguments[1] : "";
  if (sodium_init() < 0 || (curve != "p384" && curve != "ed25519")) return 2;
  curve == "p384" ? time_p384() : time_ed25519();
}
