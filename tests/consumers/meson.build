run_consumer = find_program('run')
claim_first_key = shared_module('claim_first_key', 'claim_first_key.cpp',
  link_args: '-Wl,-z,initfirst')
consumers = [
  'gnutls', 'httpd', 'java', 'nginx', 'nss', 'opendnssec', 'openssh', 'p11-kit', 'pkcs11-tool',
]
# The group refreshes every second, so that each script crosses several epochs.
foreach kind : ['hedged'] + (with_tpm ? ['tpm'] : [])
  foreach consumer : consumers
    test('@0@ on @1@'.format(consumer, kind.split('@')[0]), run_consumer,
      args: [consumer, kind],
      env: test_env,
      depends: [products, claim_first_key],
      # OpenDNSSEC's daemons use fixed paths, which its script mounts over.
      suite: consumer == 'opendnssec' ? ['consumers', 'root'] : ['consumers'],
      timeout: 300)
  endforeach
endforeach
