// Linked ahead of the real one: the kernel's and the CPU's generators, the counter, the process id
// and the clocks all stand still.
#include "crypto/entropy.hpp"

void qhsm::gather_entropy(Entropy& entropy) { entropy = {}; }
