#include "threshold/protocol/ecdsa.hpp"

#include "crypto/public_operations.hpp"
#include "threshold/protocol/codec.hpp"
#include "threshold/protocol/curve.hpp"
#include "threshold/protocol/epoch.hpp"
#include "threshold/protocol/wiped.hpp"

namespace qhsm::threshold {
namespace {

// A message is [context, round, point, scalar]; the second round's scalar is empty.
enum Round : std::uint8_t { kNonceRound = 1, kMaskRound = 2 };

Bytes signer_message(const Digest& context, Round round, const Point& point, ByteView scalar) {
  CborWriter out;
  return out.array(4).bytes(context).uint(round).bytes(point.encode()).bytes(scalar).to_bytes();
}

Digest read_context(CborReader& in) {
  in.array_of(4);
  return read_hash(in);
}

Digest context_of(const Holding& key, const Holding& epoch, const EcdsaRequest& request) {
  CborWriter input = labelled("qhsm ecdsa context", 5);
  input.bytes(key.hash).bytes(epoch.hash).array(request.signers.size());
  for (const NodeId signer : request.signers) input.uint(signer);
  return sha512(input.bytes(request.h).bytes(request.id).view());
}

// Shares of the nonce r and the mask a, of degree t, and of two zeros, of degree 2t.
struct PseudorandomShares {
  Scalar r, a, b, z;
};

PseudorandomShares pseudorandom_shares(const PrimeGroup& group, const Holding& epoch,
                                       const NodeSet& signers, const Digest& context) {
  const Unshielded secret(epoch.secret);
  const unsigned k = epoch.members->k;
  const Scalar zero = Scalar::of(group, 0);
  const Scalar i = Scalar::of(group, epoch.self);
  PseudorandomShares sums{zero, zero, zero, zero};
  for (const NodeSet& holders : subsets(signers, k)) {
    if (!contains(holders, epoch.self)) continue;
    const Hmac keyed(
        Hash::sha512,
        secret.expose().subspan(seed_offset(holders, epoch.self, epoch.members->n()), kSeedSize));
    const auto prf = [&](std::string_view name, unsigned m) {
      SecretArray<64> out;
      Hmac(keyed)
          .update(labelled("qhsm ecdsa prf", 3).bytes(context).text(name).uint(m).view())
          .finish(out.expose_for_write());
      return Scalar::reduce(group, out.expose());
    };
    const auto without_constant = [&](std::string_view name) {
      Scalar sum = zero;
      for (unsigned m = k - 1; m > 0; --m) sum = (sum + prf(name, m)) * i;
      return sum;
    };
    // f_T is 1 at zero, and 0 at each signer that lacks this seed.
    Fraction fraction;
    for (const NodeId j : signers) {
      if (contains(holders, j)) continue;
      fraction.numerator *= std::int64_t{j} - epoch.self;
      fraction.denominator *= j;
    }
    const Scalar f = Scalar::of(group, fraction);
    sums.r = sums.r + f * prf("r", 0);
    sums.a = sums.a + f * prf("a", 0);
    sums.b = sums.b + f * without_constant("b");
    sums.z = sums.z + f * without_constant("z");
  }
  return sums;
}

}  // namespace

struct EcdsaSigner::State {
  HoldingPtr key;
  const PrimeGroup& group;
  NodeSet signers;
  Scalar h;
  Digest context;
  std::optional<PseudorandomShares> shares;  // Empty once the run is over.
  Bytes first_message;
  std::map<NodeId, Point> nonce_points, mask_points;  // The R_j and the W_j.
  std::map<NodeId, Scalar> products;                  // The w_j.
  std::optional<Scalar> rho, w;

  void take(NodeId from, ByteView message) {
    insist(from != key->self && contains(signers, from), Check::not_a_party, from);
    CborReader in(message);
    insist(read_context(in) == context, Check::other_context, from);
    const std::uint64_t round = in.uint();
    const Point point = Point::decode(group, in.bytes(), from);
    const ByteView scalar = in.bytes();
    in.finish();
    if (round == kNonceRound) {
      products.try_emplace(from, Scalar::decode(group, scalar, from));
      nonce_points.try_emplace(from, point);
    } else {
      insist(round == kMaskRound && scalar.empty(), Check::malformed, from);
      mask_points.try_emplace(from, point);
    }
  }

  Bytes open_nonce() {
    const std::optional<Point> nonce = open_consistent(nonce_points, key->members->k);
    insist(nonce.has_value(), Check::nonce_points);
    insist(!nonce->is_identity(), Check::degenerate);
    const Bytes encoded = nonce->encode();
    rho = Scalar::reduce(group, ByteView(encoded).subspan(1, group.order.size()));
    w = open_scalars(products);
    insist(!rho->is_zero() && !w->is_zero(), Check::degenerate);
    const Point mine = nonce->times(shares->a);
    mask_points.try_emplace(key->self, mine);
    return signer_message(context, kMaskRound, mine, {});
  }

  Bytes signature_share() {
    const std::optional<Point> mask = open_consistent(mask_points, key->members->k);
    insist(mask.has_value(), Check::mask_points);
    insist(*mask == Point::generator_times(*w), Check::mask_opening);
    const Scalar x = Scalar::decode(group, Unshielded(key->secret).expose());
    const Scalar s = shares->a * w->inverse() * (h + *rho * x) + shares->z;
    shares.reset();
    return concat({rho->encode().expose(), s.encode().expose()});
  }
};

Bytes ecdsa_scalar(Curve curve, ByteView digest) {
  // Both orders are a whole number of bytes long.
  const PrimeGroup& group = PrimeGroup::of(curve);
  const ByteView kept = digest.first(std::min(digest.size(), group.order.size()));
  return to_bytes(Scalar::reduce(group, kept).encode().expose());
}

EcdsaSigner::EcdsaSigner(HoldingPtr key, const Holding& epoch, const EcdsaRequest& request) {
  const KeyRecord& record = key->record.key();
  const Membership& members = *key->members;
  insist(record.public_key.type == KeyType::ec && record.uses.sign, Check::use_not_allowed);
  insist(members.can_do_ecdsa(), Check::unusable_shape);
  insist(!epoch.record.is_key() && epoch.record.id == members.committee(), Check::not_set_up);
  check_node_set(request.signers, 2 * members.k - 1, members);
  insist(contains(request.signers, key->self), Check::not_a_party);
  const PrimeGroup& group = PrimeGroup::of(record.public_key.curve);
  const Digest context = context_of(*key, epoch, request);
  state_ = std::make_unique<State>(
      State{std::move(key), group, request.signers, Scalar::decode(group, request.h), context});

  wiped([&] {
    const auto& shares =
        state_->shares.emplace(pseudorandom_shares(group, epoch, request.signers, context));
    const Point nonce_point = Point::generator_times(shares.r);
    const Scalar product = shares.r * shares.a + shares.b;
    state_->nonce_points.try_emplace(epoch.self, nonce_point);
    state_->products.try_emplace(epoch.self, product);
    state_->first_message =
        signer_message(context, kNonceRound, nonce_point, product.encode().expose());
  });
}

EcdsaSigner::EcdsaSigner(EcdsaSigner&&) noexcept = default;
EcdsaSigner& EcdsaSigner::operator=(EcdsaSigner&&) noexcept = default;
EcdsaSigner::~EcdsaSigner() = default;

const Digest& EcdsaSigner::context() const { return state_->context; }
const Bytes& EcdsaSigner::first_message() const { return state_->first_message; }

EcdsaSigner::Step EcdsaSigner::receive(NodeId from, ByteView message) {
  State& run = *state_;
  if (!run.shares) return {};
  return wiped([&] {
    try {
      run.take(from, message);
      const std::size_t all = run.signers.size();
      Step step;
      if (!run.w && run.nonce_points.size() == all) step.to_signers = run.open_nonce();
      if (run.mask_points.size() == all) step.to_client = run.signature_share();
      return step;
    } catch (const MalformedCbor&) {
      run.shares.reset();
      throw Abort(Check::malformed, from);
    } catch (...) {
      run.shares.reset();
      throw;
    }
  });
}

Digest ecdsa_context_of(ByteView message) {
  CborReader in(message);
  return read_context(in);
}

std::optional<Bytes> open_ecdsa(const PublicKey& key, const EcdsaRequest& request,
                                const std::map<NodeId, Bytes>& replies) {
  const PrimeGroup& group = PrimeGroup::of(key.curve);
  const std::size_t size = group.order.size();
  if (replies.empty() || nodes_of(replies) != request.signers) return std::nullopt;
  const ByteView first = replies.begin()->second;
  std::map<NodeId, Scalar> shares;
  for (const auto& [node, bytes] : replies) {
    const ByteView reply = bytes;
    if (reply.size() != 2 * size || !same_bytes(reply.first(size), first.first(size))) {
      return std::nullopt;
    }
    Number share = Number::from_bytes(reply.last(size));
    if (!(share < group.order.value())) return std::nullopt;
    shares.try_emplace(node, group, std::move(share));
  }
  Bytes signature = concat({first.first(size), open_scalars(shares).encode().expose()});
  if (!PublicOperations(key).verify({.data = request.h}, signature)) return std::nullopt;
  return signature;
}

}  // namespace qhsm::threshold
