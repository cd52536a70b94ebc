#include "crypto/shield.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "support.hpp"
#include "support/expect_rv.hpp"
#include "support/process.hpp"

namespace qhsm::test {
namespace {

using namespace std::chrono_literals;

Bytes opened(const Shielded& shielded) { return to_bytes(Unshielded(shielded).expose()); }

MutableBytes writable(ByteView bytes) {
  return {const_cast<std::uint8_t*>(bytes.data()), bytes.size()};
}

TEST(Shield, GivesBackWhatItHides) {
  std::mt19937_64 random(8);
  EXPECT_EQ(opened(Shielded()), Bytes());
  for (const std::size_t size : {0, 1, 15, 16, 32, 256, 257, 100'000}) {
    const Bytes secret = seeded_bytes(random, size);
    Shielded first(secret);
    const Shielded moved = std::move(first);
    EXPECT_EQ(moved.size(), size);
    EXPECT_EQ(opened(moved), secret);
    EXPECT_EQ(to_bytes(moved.open().expose()), secret);
    if (size < 15) continue;
    EXPECT_EQ(text_of(moved.stored_form()).find(text_of(secret).substr(0, 8)), std::string::npos);
  }
}

TEST(Shield, AnyChangeWipesEverything) {
  const Bytes secret(20, 7);
  for (std::size_t at = 0; at < Shielded(secret).stored_form().size(); ++at) {
    const Shielded victim(secret), other(secret);
    const std::uint64_t before = shield_generation();
    const ByteView bystander = other.stored_form();
    writable(victim.stored_form())[at] ^= 1;
    // It is found by the opening itself, or by a change of key that comes first.
    EXPECT_NE(rv_of([&] { opened(victim); }), CKR_OK);
    EXPECT_EQ(shield_generation(), before + 1);
    EXPECT_TRUE(without_leading_zeros(bystander).empty());

    EXPECT_EQ(opened(Shielded(secret)), secret);
    EXPECT_EQ(rv_of([&] { opened(other); }), CKR_USER_NOT_LOGGED_IN);
    EXPECT_EQ(shield_generation(), before + 1);
  }
}

TEST(Shield, OneSecretCannotTakeThePlaceOfAnother) {
  const Shielded first(Bytes(32, 1)), second(Bytes(32, 2));
  std::ranges::copy(first.stored_form(), writable(second.stored_form()).begin());
  EXPECT_NE(rv_of([&] { opened(second); }), CKR_OK);
}

TEST(Shield, ThreadsAndChildrenCarryOnWhileTheKeyChanges) {
  const Bytes secret(32, 3);
  const Shielded shared(secret);
  const Bytes first_form = to_bytes(shared.stored_form());
  std::atomic<int> wrong = 0;
  {
    std::vector<std::jthread> threads(4);
    for (std::uint8_t id = 0; id < 4; ++id) {
      threads[id] = std::jthread([&, id](const std::stop_token& stop) {
        for (const Bytes own(300, id); !stop.stop_requested(); std::this_thread::sleep_for(50us)) {
          const Shielded mine(own);
          for (int i = 0; i < 20; ++i) wrong += opened(shared) != secret || opened(mine) != own;
        }
      });
    }
    for (int i = 0; i < 12; ++i) {
      Child child([&] {
        const Bytes inherited = to_bytes(shared.stored_form());
        const bool works = opened(shared) == secret && opened(Shielded(secret)) == secret;
        return works && !same_bytes(shared.stored_form(), inherited) ? 0 : 1;
      });
      EXPECT_EQ(child.wait(), 0);
      std::this_thread::sleep_for(100ms);
    }
  }
  EXPECT_EQ(wrong, 0);
  EXPECT_EQ(opened(shared), secret);
  EXPECT_NE(to_bytes(shared.stored_form()), first_form);
}

}  // namespace
}  // namespace qhsm::test
