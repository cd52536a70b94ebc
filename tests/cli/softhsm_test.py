"""Tokens that SoftHSM itself has made, imported; and scripts written for its tool."""

import os
import re
import subprocess
import time
import unittest
from pathlib import Path
from unittest import mock

import cryptoki as p11
from harness import CLI, PIN, SO_PIN
from softhsm_harness import IMPORT, PINS, SOFTHSM, WithSoftHsm


class Import(WithSoftHsm):
    def snapshot(self):
        return {f: (f.stat().st_mtime_ns, f.read_bytes()) for f in self.tokens.glob("*/*")}

    def observe(self, module, slot):
        """Each object's attributes, and what its keys make of fixed input."""
        with mock.patch.dict(os.environ, self.env), p11.logged_in(module, slot, PIN) as session:
            every = [session.attributes(h) for kind in range(5) for h in session.find({p11.CLASS: kind})]
            results = [
                session.operate(verb, mechanism, *session.find({p11.CLASS: kind, p11.LABEL: label}), bytes(32))
                for verb, mechanism, kind, label in (
                    ("Sign", 0x40, 3, b"rsa"),
                    ("Sign", 0x1057, 3, b"ed"),
                    ("Encrypt", 0x1081, 4, b"aes"),
                    ("Sign", 0x251, 4, b"mac"),
                )
            ]
            self.assertEqual(len(session.find({p11.WRAP_TEMPLATE: {p11.KEY_TYPE: 0x1F}})), module != SOFTHSM)
        return {(each[p11.LABEL], each[p11.CLASS]): each for each in every}, results

    def test_every_object_and_attribute_comes_across(self):
        slot = self.source("old")
        for kind, name in (("rsa:2048", "rsa"), ("EC:secp384r1", "ec"), ("EC:edwards25519", "ed")):
            self.pair("old", kind, name)
        self.add("old", "--keygen", "--key-type", "AES:32", "--label", "aes")
        self.openssl("req", "-x509", "-key", "key.pem", "-subj", "/CN=a", "-outform", "DER", "-out", "crt")
        self.add("old", "--write-object", "crt", "--type", "cert", "--label", "cert", "--id", "aa")
        with mock.patch.dict(os.environ, self.env), p11.logged_in(SOFTHSM, slot, PIN) as session:
            session.create({p11.CLASS: 0, p11.LABEL: b"data", p11.PRIVATE: True, p11.VALUE: b"note"})
            session.create(
                {p11.CLASS: 4, p11.KEY_TYPE: 0x10, p11.LABEL: b"mac", p11.VALUE: bytes(range(32))}
                | {p11.PRIVATE: False, p11.EXTRACTABLE: True, p11.ALLOWED_MECHANISMS: 0x251}
                | {p11.START_DATE: b"20300102", p11.WRAP_TEMPLATE: {p11.KEY_TYPE: 0x1F}}
            )
        objects, results = self.observe(SOFTHSM, slot)
        listing = self.run_tool("softhsm2-util", "--show-slots").stdout.decode()
        files = self.snapshot()

        [made] = self.json(*IMPORT)
        self.assertEqual(self.snapshot(), files)
        self.assertEqual((made["label"], made["slot"], made["objects"]), ("old", slot, 10))
        self.assertIn(self.json("token", "info", "old")["serial"], listing)
        our_objects, our_results = self.observe(os.environ["QHSM_TEST_MODULE"], slot)
        self.assertEqual(our_results, results)
        self.assertEqual(our_objects.keys(), objects.keys())
        for name, attributes in objects.items():
            for kind, value in attributes.items():
                # We fill in some that SoftHSM leaves empty, such as CKA_PUBLIC_KEY_INFO.
                if value:
                    self.assertEqual(our_objects[name].get(kind), value, f"{name} {kind:#x}")
        self.assert_signs(self.qhsm("key", "public", "ec", "--token", "old", QHSM_PIN=""), "ec", "--token", "old")
        self.refused("already a token", *IMPORT)

    def test_a_key_that_softhsm_imported_and_one_right_pin(self):
        self.source("old")
        self.run_tool("softhsm2-util", "--import", "key.pem", "--token", "old", "--label", "k", "--id", "01", "--pin", PIN)
        self.refused("neither PIN", *IMPORT, QHSM_PIN="wrong", QHSM_SO_PIN="wrong")
        self.refused("user PIN is not SoftHSM's", *IMPORT, status=0, QHSM_PIN="fresh")
        self.assert_signs(self.public, "k", "--token", "old", QHSM_PIN="fresh")

    def test_what_cannot_be_carried_is_named_and_stops_everything(self):
        for label in "ab":
            self.source(label)
            self.pair(label, "EC:prime256v1", "good")
        weak = self.pair("b", "rsa:512", "weak")
        [cut] = self.add("b", "--keygen", "--key-type", "AES:16")
        cut.write_bytes(cut.read_bytes()[:-3])
        error = self.refused("private key 'weak'", *IMPORT)
        skips = []
        for file in (*weak, cut):
            self.assertIn(file.name, error)
            skips += ["--skip", file.name]
        self.assertEqual(self.labels("token", "list"), [])
        self.assertEqual([row["objects"] for row in self.json(*IMPORT, *skips)], [2, 2])

    def test_a_key_that_fails_its_check_value_takes_the_other_tokens_back(self):
        self.source("a")
        self.pair("a", "EC:prime256v1", "good")
        slot = self.source("b")
        value = bytes(range(100, 116))
        with mock.patch.dict(os.environ, self.env), p11.logged_in(SOFTHSM, slot, PIN) as session:
            session.create({p11.CLASS: 4, p11.KEY_TYPE: 0x1F, p11.VALUE: value, p11.PRIVATE: False})
        [file] = [f for f in self.tokens.glob("*/*.object") if value in f.read_bytes()]
        file.write_bytes(file.read_bytes().replace(value, value[::-1]))
        self.refused(file.name, *IMPORT)
        self.assertEqual(os.listdir(self.home), [])
        self.assertEqual(self.labels(*IMPORT, "--only", "a"), ["a"])

    def test_a_wrong_folder_is_explained(self):
        self.refused("directories.tokendir", *IMPORT)
        (self.tokens / "x").mkdir()
        (self.tokens / "x/sqlite3.db").touch()
        self.refused("db backend", *IMPORT)


class FrontEnd(WithSoftHsm):
    def setUp(self):
        super().setUp()
        self.ours = self.dir / "softhsm2-util"
        self.ours.symlink_to(CLI)
        self.env.update(QHSM_PIN="", QHSM_SO_PIN="")

    def script(self, tool):
        """What a script would read from each step, less the values that are random."""
        said = []

        def step(*words, status=0):
            out = self.run_tool(tool, *words, status=status).stdout.decode()
            wanted = r"^(?:The (?:token has|key pair).*|Slot .*| +(?:Label|Initialized|User PIN init\.):.*)"
            said.append([re.sub(r"\d+", "N", line) for line in re.findall(wanted, out, re.MULTILINE)])
            return out

        (self.dir / "aes").write_bytes(b"a key of 16 char")
        slot = step("--init-token", "--slot", "0", "--label", "t", *PINS).split()[-1]
        key = ("--import", "key.pem", "--slot", slot, "--id", "0A", f"--pin={PIN}", "--label")
        step(*key, "k")
        step(*key, "again", status=1)
        step(*key, "again", "--force", "--no-public-key")
        step("--import", "aes", "--aes", "--token", "t", "--label", "s", "--id", "0b", "--pin", PIN)
        step("--show-slots")
        step("--show-slot")
        step("--init", "--free", "--lab=u", "--pin", PIN, "--so", SO_PIN)
        step("--init-token", "--token", "u", "--label", "v", *PINS)
        step("--delete-token", "--token", "v")
        step("--delete-token", "--token", "v", status=1)
        return said

    def test_a_script_reads_the_same_from_both_tools(self):
        self.assertEqual(self.script(self.ours), self.script("softhsm2-util"))
        self.env["QHSM_PIN"] = PIN
        self.assertEqual(self.keys(), ["k", "again", "s"])
        self.assert_signs(self.public, "k", "--token", "t")
        # With SoftHSM this would not have been the token that the script made.
        self.run_tool(self.ours, "--init-token", "--slot", "0", "--label", "x", *PINS, status=1)
        self.assertEqual(len(self.keys()), 3)

    def test_pins_leave_the_process_list(self):
        command = [self.ours, "--import", "-", "--label", "k", "--id", "01", "--token", "t"]
        command += [f"--pi={PIN}", "--so-pin", SO_PIN]
        with subprocess.Popen(command, env=self.env, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as tool:
            deadline = time.monotonic() + 60
            while SO_PIN in (shown := Path(f"/proc/{tool.pid}/cmdline").read_text()) or not shown:
                self.assertLess(time.monotonic(), deadline)
                time.sleep(0.01)
        self.assertIn("--so-pin", shown)
        self.assertNotIn(PIN, shown)


if __name__ == "__main__":
    unittest.main()
