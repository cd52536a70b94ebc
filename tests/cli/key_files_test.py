"""Key files in each format, made by other tools and saved as people save them."""

import base64
import itertools
import unittest

from harness import PIN, CliTest

T = ("--token", "t")
SECRET = "pass:säsame"


class KeyFiles(CliTest):
    def setUp(self):
        super().setUp()
        self.init()
        self.env["QHSM_PASSPHRASE"] = SECRET.removeprefix("pass:")
        self.ids = (f"{number:04x}" for number in itertools.count())

    def new_key(self, name, *algorithm):
        algorithm = algorithm or ("EC", "-pkeyopt", "ec_paramgen_curve:P-256")
        self.openssl("genpkey", "-out", name, "-algorithm", *algorithm)
        return self.openssl("pkey", "-in", name, "-pubout")

    def made_by(self, *command):
        return self.run_tool("openssl", *command).stdout

    def text(self, name):
        return (self.dir / name).read_bytes()

    def imported(self, content, *options):
        name = next(self.ids)
        return self.json("key", "import", "-", *T, "--label", name, "--id", name, *options, stdin=content)

    def rejected(self, cause, content, *options, **env):
        self.refused(cause, "key", "import", "-", *T, "--label", "x", *options, stdin=content, **env)

    def assert_imports(self, content, public):
        self.assert_signs(public, self.imported(content)["uri"])

    def new_chain(self, subject="/CN=leaf"):
        """Writes `key`, `leaf` and `ca`, and returns the public key."""
        self.new_key("ca.key")
        self.openssl("req", "-x509", "-key", "ca.key", "-subj", "/CN=Root", "-out", "ca")
        public = self.new_key("key")
        by_ca = ("-CA", "ca", "-CAkey", "ca.key")
        self.openssl("req", "-x509", "-key", "key", "-subj", subject, *by_ca, "-out", "leaf")
        return public

    def test_every_encoding_of_a_private_key(self):
        rsa = ("RSA", "-pkeyopt", "rsa_keygen_bits:1024")
        old = ("-provider", "legacy", "-provider", "default")
        for algorithm in (rsa, (), ("ED25519",)):
            public = self.new_key("key", *algorithm)
            forms = [
                ("pkey",),
                ("pkey", "-outform", "DER"),
                ("pkcs8", "-topk8", "-nocrypt", "-outform", "DER"),
                ("pkcs8", "-topk8", "-passout", SECRET),
                ("pkcs8", "-topk8", "-passout", SECRET, "-scrypt"),
                ("pkcs8", "-topk8", "-passout", SECRET, "-outform", "DER", "-v1", "PBE-MD5-DES", *old),
            ]
            if algorithm != ("ED25519",):
                forms += [("pkey", "-traditional"), ("pkey", "-traditional", "-des3", "-passout", SECRET)]
            for form in forms:
                with self.subTest(algorithm=algorithm, form=form):
                    self.assert_imports(self.made_by(*form, "-in", "key"), public)

    def test_ec_and_dsa_keys_with_their_parameters(self):
        for command in (("ecparam", "-name", "secp384r1", "-genkey"), ("dsaparam", "-genkey", "1024")):
            content = self.made_by(*command)
            self.assert_imports(content, self.openssl("pkey", "-pubout", stdin=content))

    def test_pem_as_people_save_it(self):
        public = self.new_key("key")
        for clean in (self.text("key"), self.made_by("ec", "-in", "key", "-aes128", "-passout", SECRET)):
            for content in (
                b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n"),
                clean.replace(b"\n", b"\r"),
                b"0 Bag Attributes\n  name: x\n\n" + clean.rstrip(),
                b"key: |\n    " + clean.replace(b"\n", b" \n\n    "),
            ):
                with self.subTest(content):
                    self.assert_imports(content, public)

    def test_a_key_with_its_chain(self):
        public = self.new_chain()
        export = ("pkcs12", "-export", "-inkey", "key", "-in", "leaf", "-certfile", "ca", "-passout")
        der = (self.made_by(tool, "-in", name, "-outform", "DER")
               for tool, name in (("x509", "ca"), ("x509", "leaf"), ("pkey", "key")))
        for content in (
            self.text("ca").rstrip() + self.text("key") + self.text("leaf"),
            b"".join(der),
            self.made_by(*export, SECRET),
            self.made_by(*export, SECRET, "-legacy"),
            self.made_by(*export, "pass:"),
        ):
            uri = self.imported(content)["uri"]
            self.assert_signs(public, uri)
            self.assertEqual(self.qhsm("cert", "export", uri).encode(), self.text("leaf"))
        self.assertEqual(self.qhsm("cert", "export", "Root", *T).encode(), self.text("ca"))
        self.rejected("passphrase is wrong", self.made_by(*export, "pass:other"))

    def test_a_chain_joins_its_key_once_and_moves_with_it(self):
        self.new_chain()
        label = self.imported(self.text("key"))["label"]
        chain = self.text("ca") + self.text("leaf")
        self.assertEqual([row["label"] for row in self.json("cert", "import", "-", *T, stdin=chain)], ["Root", label])
        self.assertEqual(self.json("cert", "import", "-", *T, stdin=chain), [])
        self.init("u")
        self.qhsm("key", "move", label, *T, "--to", "u", "--yes", QHSM_TO_PIN=PIN)
        self.assertEqual(self.labels("cert", "list", *T), ["Root"])
        self.assertCountEqual(self.labels("cert", "list", "--token", "u"), ["Root", label])

    def test_an_issuer_with_the_same_name_moves_too(self):
        self.new_chain("/CN=Root")
        label = self.imported(self.text("key"))["label"]
        self.qhsm("cert", "import", "-", *T, stdin=self.text("ca") + self.text("leaf"))
        self.init("u")
        self.qhsm("key", "move", label, *T, "--to", "u", "--yes", QHSM_TO_PIN=PIN)
        self.assertCountEqual(self.labels("cert", "list", "--token", "u"), ["Root", label])

    def test_a_lone_public_key(self):
        public = self.new_key("key", "RSA", "-pkeyopt", "rsa_keygen_bits:1024")
        for form, encoding in itertools.product(("-pubout", "-RSAPublicKey_out"), ("PEM", "DER")):
            key = self.imported(self.made_by("rsa", "-in", "key", form, "-outform", encoding))
            self.assertEqual((key["class"], key["uses"][0]), ("public", "sign"))
            self.assertEqual(self.qhsm("key", "public", key["uri"]), public)

    def test_a_secret_key_in_each_encoding(self):
        value = bytes(range(200, 232))
        for content, *options in (
            (value,),
            (value.hex(":").upper().encode() + b"\r\n", "--encoding", "hex"),
            (base64.encodebytes(value), "--encoding", "base64"),
        ):
            key = self.imported(content, "--type", "aes", "--exportable", *options)
            self.assertEqual(key["type"], "aes256")
            self.qhsm("key", "export", key["uri"], "--unencrypted", "--out", key["id"])
            self.assertEqual(self.text(key["id"]), value)
        self.rejected("--encoding", value[:16].hex().encode(), "--type", "aes")
        self.rejected("33 bytes", value + b"\n", "--type", "aes")
        self.rejected("32 bytes", value, "--type", "aes128")
        self.rejected("--type", value)

    def test_dnssec_private_files(self):
        for algorithm in ("RSASHA256", "ECDSAP256SHA256", "ECDSAP384SHA384", "ED25519"):
            name = self.run_tool("ldns-keygen", "-a", algorithm, "-b", "1024", "a.test").stdout.decode()
            content = self.text(name.strip() + ".private").replace(b"\n", b"\r\n")
            pem = self.qhsm("key", "public", self.imported(content)["uri"])
            dnskey = base64.b64decode(self.text(name.strip() + ".key").split()[6])
            number = dnskey[4:] if algorithm == "RSASHA256" else dnskey
            self.assertIn(number, base64.b64decode("".join(pem.splitlines()[1:-1])))
        short = b"Private-key-format: v1.2\nAlgorithm: 13\nPrivateKey: " + base64.b64encode(b"\1" * 31)
        pem = self.qhsm("key", "export", self.imported(short, "--exportable")["uri"], "--unencrypted")
        self.assertIn("00" + ":01" * 14, self.openssl("pkey", "-text", stdin=pem.encode()))
        self.rejected("cut short", content[: content.index(b"PrivateKey: ") + 24])
        tsig = b"Private-key-format: v1.3\nAlgorithm: 163 (HMAC_SHA256)\nKey: " + b"QUJD" * 8 + b"\n"
        self.assertEqual(self.imported(tsig)["type"], "hmac192")

    def test_a_bad_file_names_the_cause_and_imports_nothing(self):
        self.new_chain()
        key = self.text("key")
        sealed = self.made_by("pkcs8", "-topk8", "-in", "key", "-passout", SECRET)
        self.rejected("empty", b"")
        self.rejected("accepted formats", b"hello\n")
        self.rejected("UTF-16", key.decode().encode("utf-16"))
        self.rejected("cut short", key + self.text("leaf")[:-40])
        self.rejected("no BEGIN", key + self.text("leaf")[40:])
        self.rejected("base64", key[:40] + b"!" + key[41:])
        self.rejected("not base64", key[:28] + b"\n" * (3 << 20) + b":" + key[28:])
        self.rejected("several private keys", key + self.text("ca.key"))
        self.rejected("certificates is for its key", key + self.text("ca"))
        self.rejected("cert import", self.text("leaf"))
        self.rejected("passphrase is wrong", sealed, QHSM_PASSPHRASE="other")
        self.rejected("--passphrase-file", sealed, status=2, QHSM_PASSPHRASE="")
        export = ("pkcs12", "-export", "-inkey", "key", "-in", "leaf", "-passout", SECRET)
        archive = self.made_by(*export, "-iter", "32768")
        # The file ends with its MAC's count, which becomes negative: as unsigned, it is huge.
        self.rejected("hashed more", archive.removesuffix(b"\x00\x80\x00") + b"\xff\x00\x00")
        self.rejected("limit", key + b"\n" * (4 << 20))
        self.assertEqual(self.json("token", "check", "t")["intact_objects"], 0)


if __name__ == "__main__":
    unittest.main()
