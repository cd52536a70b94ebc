"""Adds a SoftHSM token folder of the test's own."""

from harness import CHEAP, PIN, SO_PIN, CliTest

SOFTHSM = "/usr/lib/softhsm/libsofthsm2.so"
PINS = ("--pin", PIN, "--so-pin", SO_PIN)
IMPORT = ("token", "import-softhsm", "tokens", *CHEAP)


class WithSoftHsm(CliTest):
    def setUp(self):
        super().setUp()
        self.tokens = self.dir / "tokens"
        self.tokens.mkdir()
        (self.dir / "conf").write_text(f"directories.tokendir = {self.tokens}\n")
        self.env["SOFTHSM2_CONF"] = str(self.dir / "conf")
        self.openssl("genpkey", "-algorithm", "ED25519", "-out", "key.pem")
        self.public = self.openssl("pkey", "-in", "key.pem", "-pubout")

    def source(self, label):
        said = self.run_tool("softhsm2-util", "--init-token", "--free", "--label", label, *PINS).stdout
        return int(said.split()[-1])

    def add(self, label, *words):
        """Runs pkcs11-tool on SoftHSM's token, and returns the files that appear."""
        before = set(self.tokens.glob("*/*.object"))
        self.run_tool("pkcs11-tool", "--module", SOFTHSM, "--token-label", label, "--pin", PIN, *words)
        return sorted(set(self.tokens.glob("*/*.object")) - before)

    def pair(self, token, kind, name):
        return self.add(token, "--keypairgen", "--key-type", kind, "--label", name, "--id", name.encode().hex())
