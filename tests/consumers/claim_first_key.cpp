// Preloaded into OpenDNSSEC's daemons. In 2.1.12 the first thread can store a pointer under
// thread-specific key 0 before its creator has made the real key. That key is libxml2's, which
// frees the pointer when the thread ends, so the daemon crashes as it stops, with any module.
// Claiming key 0 first makes the race harmless, and lets the test require a clean exit.
#include <pthread.h>

[[gnu::constructor]] static void claim_first_key() {
  pthread_key_t unused = 0;
  pthread_key_create(&unused, nullptr);
}
