#include "base/pkcs11.hpp"
