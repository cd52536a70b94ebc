#include "threshold/wire/channel.hpp"

#include <gtest/gtest.h>
#include <linux/vm_sockets.h>
#include <malloc.h>
#include <openssl/err.h>

#include "support/expect_rv.hpp"
#include "support/temp_dir.hpp"
#include "threshold/wire/share_messages.hpp"
#include "threshold/wire/socket.hpp"

namespace qhsm::wire {
namespace {

TlsContext new_context() { return TlsContext(std::make_shared<Identity>(Identity::generate())); }

class Channels : public testing::Test {
 protected:
  void connect(const IdentityKey& expected, bool admitted = true) {
    // The first endpoint is dead, so every test also passes over one.
    std::vector<Endpoint> endpoints = resolve("unix:" + dir_ / "nobody");
    endpoints.push_back(resolve(address_).front());
    client_.emplace(Channel::connect(client_context_, endpoints, expected));
    server_.emplace(Channel::accept(server_context_, accept_from(listener_.get()),
                                    [=](const IdentityKey&) { return admitted; }));
  }
  void connect() { connect(server_context_.identity().key()); }

  // Drives both ends until `to` has a message.
  static SecretBytes deliver(Channel& from, Channel& to) {
    for (int turn = 0; turn < 10000; ++turn) {
      EXPECT_FALSE(from.receive());
      if (auto message = to.receive()) return std::move(*message);
    }
    throw std::runtime_error("nothing arrived");
  }
  SecretBytes to_server(ByteView message) {
    client_->send(message);
    return deliver(*client_, *server_);
  }

  static std::string error_of(const std::function<void()>& action) {
    try {
      action();
    } catch (const ChannelError& error) {
      return error.what();
    }
    return "none";
  }

  test::TempDir dir_;
  std::string address_ = "unix:" + dir_ / "socket";
  FileDescriptor listener_ = listen_on(address_);
  TlsContext client_context_ = new_context();
  TlsContext server_context_ = new_context();
  std::optional<Channel> client_;
  std::optional<Channel> server_;
};

TEST_F(Channels, CarryMessagesOfEverySizeBetweenPinnedIdentities) {
  connect();
  for (const std::size_t size : {1UL, 16379UL, 16380UL, 16381UL, 100000UL, kMaxMessageSize}) {
    Bytes message(size);
    for (std::size_t i = 0; i < size; i += 97) message[i] = static_cast<std::uint8_t>(i + 1);
    EXPECT_TRUE(same_bytes(to_server(message).expose(), message)) << size;
  }
  server_->send(bytes_of("back"));
  EXPECT_EQ(text_of(deliver(*server_, *client_).expose()), "back");
  EXPECT_EQ(client_->peer(), server_context_.identity().key());
  EXPECT_EQ(server_->peer(), client_context_.identity().key());
  EXPECT_EQ(test::rv_of([&] { client_->send(Bytes(kMaxMessageSize + 1)); }), CKR_DATA_LEN_RANGE);
}

TEST_F(Channels, BindingIsSharedByTheTwoEndsAndByNoOtherConnection) {
  connect();
  to_server(bytes_of("x"));
  const Binding first = client_->binding();
  EXPECT_EQ(first, server_->binding());
  connect();
  to_server(bytes_of("x"));
  EXPECT_NE(first, client_->binding());
}

TEST_F(Channels, ClientSendsNothingToAnotherIdentity) {
  connect(Identity::generate().key());
  EXPECT_EQ(error_of([&] { to_server(bytes_of("secret")); }),
            "the peer's identity is not the expected one");
  EXPECT_THROW(server_->receive(), ChannelError);
  EXPECT_FALSE(server_->established());
}

TEST_F(Channels, ServerTellsAStrangerWhy) {
  connect(server_context_.identity().key(), false);
  EXPECT_THROW(to_server(bytes_of("hello")), ChannelError);
  EXPECT_FALSE(server_->established());
  EXPECT_NE(error_of([&] { client_->receive(); }).find("an admin must grant"), std::string::npos);
}

TEST_F(Channels, AnnouncedSizeIsRefusedBeforeTheMessageIsRead) {
  for (const auto& [prefix, size] : {std::pair{"01000001", "16777217"}, {"00000000", "0"}}) {
    // A channel would not send such a prefix.
    Socket socket(resolve(address_));
    PeerCheck anyone{[](const IdentityKey&) { return true; }};
    const auto ssl = client_context_.new_connection(anyone);
    socket.carry(*ssl);
    Channel server = Channel::accept(server_context_, accept_from(listener_.get()), anyone.admit);
    while (SSL_connect(ssl.get()) != 1) {
      socket.flush();
      server.receive();
    }
    SSL_write(ssl.get(), from_hex(prefix).value().data(), 4);
    socket.flush();
    EXPECT_EQ(error_of([&] { server.receive(); }),
              std::string("a message has ") + size + " bytes; the limit is 16777216");
  }
}

TEST_F(Channels, SayWhenAMessageIsWaitingThatTheSocketNoLongerShows) {
  connect();
  to_server(bytes_of("x"));
  client_->send(bytes_of("one"));
  client_->send(bytes_of("two"));
  ASSERT_TRUE(server_->receive());
  EXPECT_TRUE(server_->has_read_ahead());
  ASSERT_TRUE(server_->receive());
  EXPECT_FALSE(server_->has_read_ahead());
}

TEST_F(Channels, KeepNoSentBytesForAPeerThatNeverCatchesUp) {
  const auto heap_in_use = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  connect();
  to_server(bytes_of("x"));
  const Bytes message(10'000);
  const std::size_t before = heap_in_use();
  for (int i = 0; i < 4000; ++i) {
    while (server_->unsent_bytes() < 1'000'000) server_->send(message);
    deliver(*server_, *client_);
  }
  EXPECT_LT(heap_in_use(), before + 10'000'000);
}

TEST_F(Channels, LostPeerIsAnErrorAndNoSignal) {
  connect();
  to_server(bytes_of("x"));
  server_.reset();
  EXPECT_THROW(client_->send(bytes_of("y")), ChannelError);
  EXPECT_THROW(client_->receive(), ChannelError);
}

TEST_F(Channels, WorkWithErrorsThatTheHostHasLeftQueued) {
  connect();
  to_server(bytes_of("x"));
  ERR_raise(ERR_LIB_USER, 7);
  EXPECT_EQ(text_of(to_server(bytes_of("y")).expose()), "y");
  EXPECT_EQ(ERR_GET_REASON(ERR_get_error()), 7);
  EXPECT_EQ(ERR_get_error(), 0U);
}

TEST_F(Channels, ListenerReplacesOnlyAnAbandonedSocket) {
  EXPECT_EQ(test::rv_of([&] { listen_on(address_); }), CKR_DEVICE_ERROR);
  listener_ = FileDescriptor();
  EXPECT_TRUE(listen_on(address_));
  test::write_file(dir_ / "file", "data");
  EXPECT_EQ(test::rv_of([&] { listen_on("unix:" + dir_ / "file"); }), CKR_DEVICE_ERROR);
  EXPECT_EQ(test::read_file(dir_ / "file"), "data");
}

TEST(Address, TakesEachFormAndNothingElse) {
  EXPECT_EQ(resolve("127.0.0.1:7400").front().address.ss_family, AF_INET);
  EXPECT_EQ(resolve("[::1]:7400").front().address.ss_family, AF_INET6);
  const Endpoint guest = resolve("vsock:3:7400").front();
  const auto& vsock = reinterpret_cast<const sockaddr_vm&>(guest.address);
  EXPECT_EQ(std::tuple(vsock.svm_family, vsock.svm_cid, vsock.svm_port),
            std::tuple(AF_VSOCK, 3U, 7400U));
  for (const std::string& bad : std::vector<std::string>{
           "", "host", "host:", ":80", "host:0", "host:65536", "::1:80", "http://host:80",
           "unix:relative", "unix:/" + std::string(107, 'a'), "vsock:3", "vsock:x:1"}) {
    EXPECT_EQ(test::rv_of([&] { check_address(bad); }), CKR_ARGUMENTS_BAD) << bad;
  }
}

TEST(Envelope, HasAFixedEncoding) {
  const SecretBytes message = encode_request(300, FrostSign{.round_one = 7});
  EXPECT_EQ(to_hex(message.expose()), "85011219012c00820780");
  const Envelope envelope = open_envelope(message.expose());
  EXPECT_EQ(envelope.kind, Kind::frost_sign);
  EXPECT_EQ(envelope.tag, 300U);
  EXPECT_EQ(read_body<FrostSign>(envelope).round_one, 7U);
}

TEST(Envelope, RefusesOtherVersionsKindsAndAnythingCutShortOrTooLong) {
  const auto read = [](ByteView bytes) { read_body<RsaShare>(open_envelope(bytes)); };
  const Bytes whole = to_bytes(encode_request(1, RsaShare{.input = Bytes(40, 1)}).expose());
  read(whole);
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THROW(read(ByteView(whole).first(size)), MalformedCbor) << size;
  }
  EXPECT_THROW(read(concat({whole, Bytes{0}})), MalformedCbor);
  EXPECT_THROW(open_envelope(from_hex("850200000080").value()), MalformedCbor);
  EXPECT_THROW(open_envelope(from_hex("850118ff000080").value()), MalformedCbor);
}

}  // namespace
}  // namespace qhsm::wire
