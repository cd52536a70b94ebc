run_consumer = find_program('run')
claim_first_key = shared_module('claim_first_key', 'claim_first_key.cpp',
  link_args: '-Wl,-z,initfirst')
consumers = [
  'gnutls', 'httpd', 'java', 'nginx', 'nss', 'opendnssec', 'openssh', 'p11-kit', 'pkcs11-tool',
]
# The groups refresh every second, so that each script crosses several epochs. 2-of-4 has a spare
# node for every type of key, and these four scripts stop it.
consumers_on = {
  'hedged': consumers,
  'tpm': with_tpm ? consumers : [],
  'remote': consumers,
  '2-of-3@1': consumers,
  '2-of-4@1': ['nginx', 'opendnssec', 'openssh', 'pkcs11-tool'],
}
foreach kind, chosen : consumers_on
  foreach consumer : chosen
    test('@0@ on @1@'.format(consumer, kind.split('@')[0]), run_consumer,
      args: [consumer, kind],
      env: test_env,
      depends: [products, claim_first_key],
      # OpenDNSSEC's daemons use fixed paths, which its script mounts over.
      suite: consumer == 'opendnssec' ? ['consumers', 'root'] : ['consumers'],
      timeout: 300)
  endforeach
endforeach
