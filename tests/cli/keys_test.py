"""Keys and certificates in a token, checked with OpenSSL."""

import os
import unittest

from harness import PIN, CliTest

T = ("--token", "t")


class Keys(CliTest):
    def setUp(self):
        super().setUp()
        self.init()

    def generate(self, label, *options):
        return self.json("key", "generate", label, *T, *options)

    def test_each_signing_type_makes_a_request_and_a_certificate(self):
        for kind in ("rsa2048", "p256", "p384", "p521", "secp256k1", "ed25519", "ed448"):
            with self.subTest(kind):
                key = self.generate(kind, "--type", kind)
                self.assertEqual((key["type"], key["exportable"]), (kind, False))
                self.assert_signs(self.qhsm("key", "public", kind, *T, QHSM_PIN=""), key["uri"])
                self.qhsm("key", "self-sign", key["uri"], "--subject", "CN=a", "--out", kind)
                self.openssl("verify", "-check_ss_sig", "-CAfile", kind, kind)

    def test_other_types_get_their_natural_uses(self):
        kinds = {"x25519": ["derive"], "aes256": ["sign", "decrypt"], "hmac256": ["sign", "derive"]}
        for kind, uses in kinds.items():
            key = self.generate(kind, "--type", kind)
            self.assertEqual((key["type"], key["uses"]), (kind, uses))
            self.qhsm("key", "csr", key["uri"], "--subject", "CN=a", status=1)
        self.assertEqual(self.generate("w", "--type", "aes128", "--use", "wrap")["uses"], ["wrap"])
        self.assertEqual(self.generate("d", "--use", "derive")["uses"], ["derive"])
        self.refused("it can derive", "key", "generate", "x", *T, "--type", "x25519", "--use", "sign", status=2)
        self.qhsm("key", "csr", "d", *T, "--subject", "CN=a", status=1)

    def test_a_certificate_says_what_was_asked(self):
        self.generate("k")
        names = ("a.example", "192.0.2.1", "2001:db8::1", "me@a.example", "URI:https://a.example/")
        options = [word for name in names for word in ("--san", name)]
        for subject in ("CN=Zoë, O=A\\, Inc., c=NL", "CN=Zo\\C3\\ab,O=A\\2c Inc.,C=NL", "/C=NL/O=A, Inc./CN=Zoë"):
            pem = self.qhsm("key", "self-sign", "k", *T, "--subject", subject, "--ca", *options)
            text = self.openssl("x509", "-text", "-nameopt", "RFC2253,-esc_msb", stdin=pem.encode())
            self.assertIn("Subject: CN=Zoë,O=A\\, Inc.,C=NL\n", text)
            self.assertIn("CA:TRUE", text)
            self.assertIn("Certificate Sign", text)
            self.assertIn(
                "DNS:a.example, IP Address:192.0.2.1, IP Address:2001:DB8:0:0:0:0:0:1, "
                "email:me@a.example, URI:https://a.example/",
                text,
            )
        request = self.qhsm("key", "csr", "k", *T, "--subject", "CN=a", "--san", "a.example").encode()
        self.assertIn("DNS:a.example", self.openssl("req", "-text", stdin=request))
        pem = self.qhsm("key", "self-sign", "k", *T, "--subject", "CN=a", "--days", "36500").encode()
        for days, status in ((36499, 0), (36501, 1)):
            self.openssl("x509", "-checkend", str(days * 86400), stdin=pem, status=status)
        self.refused("subject", "key", "csr", "k", *T, "--subject", "a.example", status=2)
        self.refused("--san", "key", "csr", "k", *T, "--subject", "CN=a", "--san", "a,b", status=2)

    def test_a_name_is_not_used_twice(self):
        self.generate("a", "--id", "01")
        self.generate("b")
        self.refused("another label", "key", "generate", "a", *T)
        self.refused("another ID", "key", "generate", "c", *T, "--id", "01")
        self.refused("another label", "key", "rename", "b", "a", *T)
        self.assertEqual(self.keys(), ["a", "b"])

    def test_a_vague_or_wrong_uri_deletes_nothing(self):
        self.init("u")
        uri = self.generate("a")["uri"]
        self.generate("b")
        delete = ("key", "delete", "--yes")
        self.refused(uri, *delete, "pkcs11:token=t")
        self.refused("unknown", *delete, "pkcs11:token=t;object=a;idd=%01", status=2)
        self.refused("name the token", *delete, "pkcs11:object=a", status=2)
        self.refused("different tokens", *delete, uri, "--token", "u", status=2)
        self.refused("no key", *delete, "a", *T, "--id", "ff")
        self.assertNotIn(PIN, self.refused("pin-value", *delete, f"{uri}?pin-value={PIN}", status=2))
        self.refused("--yes", "key", "delete", uri, status=2)
        self.assertEqual(self.keys(), ["a", "b"])

    def test_rename_and_delete_take_the_whole_key_and_no_more(self):
        for label in "ab":
            self.generate(label)
            self.qhsm("key", "self-sign", label, *T, "--subject", "CN=x", "--store")
        odd = "c;é \x1b"
        uri = self.json("key", "rename", "a", odd, *T)["uri"]
        self.assertEqual(self.labels("key", "list", *T, "--no-login"), [odd, "b"])
        self.assertEqual(self.labels("cert", "list", *T), [odd, "b"])
        self.qhsm("key", "delete", uri, "--yes")
        self.assertEqual(self.keys(), ["b"])
        self.assertEqual(self.labels("cert", "list", *T), ["b"])

    def test_a_renewed_certificate_joins_its_key(self):
        key = self.generate("k")
        pems = [self.qhsm("key", "self-sign", "k", *T, "--subject", "CN=x") for _ in range(2)]
        old, new = (self.json("cert", "import", "-", *T, stdin=pem.encode())[0] for pem in pems)
        self.assertEqual((new["label"], new["id"]), ("k", key["id"]))
        self.assertEqual(self.json("cert", "import", "-", *T, stdin=pems[0].encode()), [])
        self.refused("--serial", "cert", "delete", "k", *T, "--yes")
        self.qhsm("cert", "delete", old["uri"], "--serial", old["serial"], "--yes")
        self.assertEqual(self.qhsm("cert", "export", key["uri"], QHSM_PIN=""), pems[1])

    def test_only_an_exportable_key_comes_out(self):
        self.generate("kept")
        self.refused("not exportable", "key", "export", "kept", *T, "--unencrypted", "--out", "no")
        self.assertFalse((self.dir / "no").exists())
        self.generate("k", "--exportable")
        self.refused("passphrase", "key", "export", "k", *T, status=2)
        self.qhsm("key", "export", "k", *T, "--out", "key", QHSM_PASSPHRASE="sesame")
        self.assertEqual(os.stat(self.dir / "key").st_mode & 0o777, 0o600)
        self.assertIn("ENCRYPTED", (self.dir / "key").read_text())
        public = self.openssl("pkey", "-in", "key", "-passin", "pass:sesame", "-pubout")
        self.assert_signs(public, "k", *T)
        self.refused("already exists", "key", "export", "k", *T, "--out", "key", "--unencrypted")

    def test_a_moved_key_keeps_its_name_policy_and_certificate(self):
        self.init("u")
        self.generate("stays")
        self.qhsm("key", "self-sign", "stays", *T, "--subject", "CN=x", "--store")
        for kind in ("rsa2048", "p256", "ed25519", "x25519", "aes256"):
            before = self.generate(kind, "--type", kind)
            if kind == "p256":
                public = self.qhsm("key", "public", kind, *T)
                self.qhsm("key", "self-sign", kind, *T, "--subject", "CN=x", "--store")
            after = self.json("key", "move", kind, *T, "--to", "u", "--yes", QHSM_TO_PIN=PIN)
            self.assertEqual(after, before | {"uri": after["uri"]})
        self.assertEqual(self.json("token", "check", "t")["intact_objects"], 3)
        self.assertEqual(self.labels("cert", "list", "--token", "u"), ["p256"])
        self.assert_signs(public, "p256", "--token", "u")

    def test_a_move_that_fails_keeps_the_original(self):
        self.init("u")
        self.generate("k")
        self.qhsm("key", "generate", "k", "--token", "u")
        move = ("key", "move", "k", *T, "--yes", "--to")
        self.refused("wrong", *move, "u", QHSM_TO_PIN="wrong")
        self.refused("another label", *move, "u", QHSM_TO_PIN=PIN)
        self.refused("already", *move, "t", QHSM_TO_PIN=PIN)
        self.assertEqual(self.keys(), ["k"])


if __name__ == "__main__":
    unittest.main()
