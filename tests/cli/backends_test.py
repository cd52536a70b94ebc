"""Keys that are moved or imported into the stronger backends."""

import subprocess
import time
import unittest

from harness import PIN
from softhsm_harness import IMPORT, WithSoftHsm


class BackendTest(WithSoftHsm):
    def setUp(self):
        super().setUp()
        self.env["QHSM_TO_PIN"] = PIN

    def move(self, label, source, target):
        return ("key", "move", label, "--token", source, "--to", target, "--yes")

    def assert_moves_in(self, target, kinds, *options):
        self.init("soft")
        for kind in kinds:
            self.qhsm("key", "generate", kind, "--token", "soft", "--type", kind, *options)
            public = self.qhsm("key", "public", kind, "--token", "soft")
            self.assert_signs(public, self.json(*self.move(kind, "soft", target))["uri"])
        self.assertEqual(self.keys("soft"), [])

    def assert_imports(self, *backend):
        self.source("old")
        key = ("--import", "key.pem", "--label", "k", "--id", "01")
        self.run_tool("softhsm2-util", *key, "--token", "old", "--pin", PIN)
        [made] = self.json(*IMPORT, *backend)
        self.assertEqual(made["backend"], backend[1])
        self.assert_signs(self.public, "k", "--token", "old")
        return made


class Tpm(BackendTest):
    def setUp(self):
        super().setUp()
        socket = self.dir / "tpm"
        command = ["swtpm", "socket", "--tpm2", "--tpmstate", f"dir={self.dir}"]
        command += ["--server", f"type=unixio,path={socket}", "--flags", "not-need-init,startup-clear"]
        self.tpm = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        self.addCleanup(self.stop_tpm)
        while not socket.exists():
            self.assertIsNone(self.tpm.poll())
            time.sleep(0.02)
        self.backend = ("--backend", "tpm", "--tcti", f"swtpm:path={socket}")

    def stop_tpm(self):
        self.tpm.kill()
        self.tpm.wait()

    def test_a_key_moves_in_but_not_out(self):
        self.init("sealed", *self.backend)
        self.assert_moves_in("sealed", ["p256"])
        self.refused("protect it less", *self.move("p256", "sealed", "soft"))
        self.refused("swtpm", "token", "init", "u", "--backend", "tpm", "--tcti", "x", status=2)

    def test_the_recovery_key_restores_a_backup_without_the_tpm(self):
        recovery = self.assert_imports(*self.backend)["recovery_key"]
        self.qhsm("token", "backup", "old", "backup")
        self.stop_tpm()
        self.assertIn("TPM", self.qhsm("doctor", status=1))
        self.qhsm("token", "delete", "old", "--yes")
        self.refused("--recovery-key-file", "token", "restore", "backup")
        only = {"QHSM_PIN": "", "QHSM_SO_PIN": "", "QHSM_RECOVERY_KEY": recovery}
        self.refused("reseal", "token", "restore", "backup", status=0, **only)
        self.assertEqual(self.json("token", "check", "old", **only)["intact_objects"], 2)


class Threshold(BackendTest):
    def setUp(self):
        super().setUp()
        self.qhsm("group", "local", "g", "--nodes", "3", "--threshold", "2")
        self.addCleanup(self.qhsm, "group", "stop", "g")
        self.backend = ("--backend", "threshold", "--group", "g/group.toml", "--admin-key", "g/admin.key")
        self.backend += ("--timeout", "60")

    def test_a_key_is_split_as_it_moves_and_never_leaves(self):
        self.init("split", *self.backend)
        self.assert_moves_in("split", ["rsa2048", "p256", "ed25519"], "--exportable")
        self.assertFalse(any(key["exportable"] for key in self.json("key", "list", "--token", "split")))
        self.refused("no key leaves", *self.move("p256", "split", "soft"))

        self.qhsm("key", "generate", "stays", "--token", "soft")
        self.qhsm("group", "stop", "g")
        self.qhsm("token", "delete", "split", "--yes")
        self.init("cut-off", *self.backend[:4], "--timeout", "0.5")
        self.qhsm(*self.move("stays", "soft", "cut-off"), status=1)
        self.assertEqual(self.keys("soft"), ["stays"])
        self.assertIn("node", self.qhsm("doctor", status=1))

    def test_an_import_names_the_key_that_cannot_be_split(self):
        self.source("other")
        self.pair("other", "EC:prime256v1", "fine")
        self.pair("other", "EC:brainpoolP256r1", "odd")
        self.refused("private key 'odd'", *IMPORT, *self.backend)
        self.assertEqual(self.labels("token", "list"), [])
        self.run_tool("softhsm2-util", "--delete-token", "--token", "other")
        self.assert_imports(*self.backend)


if __name__ == "__main__":
    unittest.main()
