"""The life of a token: making, PINs, settings, backup, damage, the audit log and the doctor."""

import os
import re
import shutil
import sqlite3
import unittest
from contextlib import closing
from pathlib import Path

from harness import CHEAP, CLI, PIN, SO_PIN, CliTest


class Tokens(CliTest):
    def test_a_new_token_has_safe_defaults(self):
        made = self.json("token", "init", "ca")
        info = self.json("token", "info", made["uri"])
        expected = {"label": "ca", "backend": "hedged", "state": "ready", "shared_with": None}
        expected |= {"pin_tries": 10, "pin_memory_mib": 64, "pin_passes": 3, "rotate_days": 30}
        self.assertEqual(info, info | expected)
        self.assertEqual(os.stat(info["file"]).st_mode & 0o777, 0o600)

    def test_a_refused_token_leaves_nothing(self):
        self.init()
        self.refused("already a token 't'", "token", "init", "t")
        self.refused("1 to 32 bytes", "token", "init", "x" * 33)
        self.refused("4 to 255 bytes", "token", "init", "u", QHSM_PIN="123")
        self.refused("--so-pin-file", "token", "init", "u", status=2, QHSM_SO_PIN="")
        self.refused("no Unix group", "token", "init", "u", "--share-with", "no-such-group")
        self.refused("add --backend", "token", "init", "u", "--group", "file", status=2)
        self.refused("from 1 to 2048", "token", "init", "u", "--pin-memory", "0", status=2)
        self.assertEqual(os.listdir(self.home), ["0"])

    def test_slots_stay_as_others_come_and_go(self):
        slots = {label: self.init(label)["slot"] for label in "abc"}
        self.refused("--yes", "token", "delete", "a", status=2)
        self.qhsm("token", "delete", "a", "--yes")
        self.refused("already a token", "token", "rename", "b", "c")
        self.qhsm("token", "rename", "b", "d")
        listed = {row["label"]: row["slot"] for row in self.json("token", "list")}
        self.assertEqual(listed, {"d": slots["b"], "c": slots["c"]})
        self.refused("the tokens are d, c", "token", "info", "b")

    def test_a_label_stays_text(self):
        label = "a;id=%00 \x1b[2J\"'é\n$(x)"
        uri = self.init(label)["uri"]
        self.assertEqual(self.json("token", "info", uri)["label"], label)
        table = self.qhsm("token", "list")
        self.assertNotIn("\x1b", table)
        self.assertEqual(table.count("\n"), 2)

    def test_prompts_hide_the_pin_and_ask_twice(self):
        so = [("SO PIN", SO_PIN), ("Again", SO_PIN)]
        init = ["token", "init", "t", *CHEAP]
        self.assertIn("differ", self.on_terminal(init, [*so, ("user PIN", PIN), ("Again", "x")], 1))
        screen = self.on_terminal(init, [*so, ("user PIN", PIN), ("Again", PIN)])
        self.assertNotIn(PIN, screen)
        self.assertNotIn(SO_PIN, screen)
        self.assertIn("no SO PIN was entered", self.on_terminal(["token", "check", "t", "--so"], [("PIN", "")], 1))
        self.assertIn("Making the token...", screen)
        self.on_terminal(["token", "delete", "t"], [("[y/N]", "")], 1)
        self.assertEqual(self.keys(), [])
        self.on_terminal(["token", "delete", "t"], [("[y/N]", "y")])
        self.assertEqual(self.labels("token", "list"), [])

    def test_a_pin_file_comes_before_the_environment(self):
        self.init()
        (self.dir / "pin").write_bytes(b"\xef\xbb\xbf" + PIN.encode() + b"\r\n")
        self.qhsm("key", "list", "--token", "t", "--pin-file", "pin", QHSM_PIN="wrong")
        self.qhsm("key", "list", "--token", "t", "--pin-file", "-", stdin=PIN.encode(), QHSM_PIN="")

    def test_sharing_sets_the_group_and_modes(self):
        self.init()
        self.qhsm("token", "share", "t", str(os.getgid()))
        info = self.json("token", "info", "t")
        self.assertIsNotNone(info["shared_with"])
        self.assertEqual(os.stat(info["file"]).st_mode & 0o777, 0o660)
        self.qhsm("token", "unshare", "t")
        self.assertEqual(os.stat(info["file"]).st_mode & 0o777, 0o600)


class WithAKey(CliTest):
    def setUp(self):
        super().setUp()
        self.init()
        self.key = self.json("key", "generate", "k", "--token", "t")["uri"]
        self.public = self.qhsm("key", "public", self.key)
        self.file = self.json("token", "info", "t")["file"]

    def test_a_locked_pin_is_reset_with_no_key_lost(self):
        self.assertEqual(self.json("token", "set", "t", "--pin-tries", "2")["pin_tries"], 2)
        self.refused("tries left: 1", "key", "list", "--token", "t", QHSM_PIN="wrong")
        self.refused("reset-pin", "key", "list", "--token", "t", QHSM_PIN="wrong")
        self.refused("locked", "key", "list", "--token", "t")
        self.assertIn("reset-pin", self.qhsm("doctor", status=1))
        self.refused("SO PIN is wrong", "token", "reset-pin", "t", QHSM_SO_PIN=PIN, QHSM_NEW_PIN="new1")
        self.qhsm("token", "reset-pin", "t", QHSM_NEW_PIN="new1")
        self.assert_signs(self.public, self.key, QHSM_PIN="new1")

    def test_each_pin_changes_alone(self):
        self.refused("tries left: 9", "token", "change-pin", "t", QHSM_PIN="wrong", QHSM_NEW_PIN="new1")
        self.qhsm("token", "change-pin", "t", QHSM_NEW_PIN="new1")
        self.refused("user PIN is wrong", "token", "check", "t")
        self.qhsm("token", "change-pin", "t", "--so", QHSM_NEW_PIN="new2")
        self.refused("SO PIN is wrong", "token", "check", "t", "--so")
        self.qhsm("token", "check", "t", "--so", QHSM_SO_PIN="new2")
        self.assert_signs(self.public, self.key, QHSM_PIN="new1")

    def test_a_recovery_key_replaces_both_pins(self):
        self.refused("has none", "token", "reset-pin", "t", "--so")
        recovery = self.json("token", "recovery-key", "t")["recovery_key"]
        only = {"QHSM_PIN": "", "QHSM_SO_PIN": "", "QHSM_RECOVERY_KEY": recovery}
        self.qhsm("token", "reset-pin", "t", "--so", QHSM_NEW_PIN="new2", **only)
        self.qhsm("token", "reset-pin", "t", QHSM_NEW_PIN="new1", **only)
        self.qhsm("token", "check", "t", "--so", QHSM_SO_PIN="new2")
        self.assert_signs(self.public, self.key, QHSM_PIN="new1")

    def test_rotation_keeps_the_keys(self):
        before = self.json("token", "info", "t")["master_key_generation"]
        self.qhsm("token", "rotate", "t", QHSM_PIN="")
        self.assertEqual(self.json("token", "info", "t")["master_key_generation"], before + 1)
        self.assert_signs(self.public, self.key)

    def test_a_backup_restores_where_its_slot_is_taken(self):
        self.qhsm("token", "backup", "t", "backup")
        self.refused("already exists", "token", "backup", "t", "backup")
        self.refused("replaces nothing", "token", "restore", "backup")
        self.env["QHSM_HOME"] = str(self.dir / "elsewhere")
        self.init("other")
        self.refused("PIN", "token", "restore", "backup", QHSM_PIN="wrong")
        whole = (self.dir / "backup").read_bytes()
        (self.dir / "cut").write_bytes(whole[: len(whole) - 40])
        self.qhsm("token", "restore", "cut", status=1)
        self.assertEqual(self.labels("token", "list"), ["other"])
        self.assertEqual(self.json("token", "restore", "backup")["slot"], 1)
        self.assert_signs(self.public, self.key)

    def test_salvage_keeps_what_is_intact(self):
        self.qhsm("key", "generate", "lost", "--token", "t", "--type", "aes256")
        self.assertEqual(self.json("token", "check", "t"), {"intact_objects": 3, "damage": []})
        with closing(sqlite3.connect(self.file)) as database, database:
            every = "SELECT id FROM records_even UNION SELECT id FROM records_odd"
            newest = max(database.execute(every))
            for table in ("records_even", "records_odd"):
                database.execute(f"DELETE FROM {table} WHERE id = ?", newest)
        self.assertTrue(self.json("token", "check", "t", status=1)["damage"])
        listed = self.json("key", "list", "--token", "t", status=1)
        self.assertEqual([row["label"] for row in listed], ["k"])
        self.refused("token check", "key", "delete", "lost", "--token", "t", "--yes")
        self.assertTrue(Path(self.json("token", "salvage", "t", "--yes")["damaged_file"]).exists())
        self.assertEqual(self.json("token", "check", "t"), {"intact_objects": 2, "damage": []})
        self.assert_signs(self.public, self.key)

    def test_a_checkpoint_shows_a_rollback(self):
        shutil.copy(self.file, self.dir / "old")
        self.qhsm("key", "delete", self.key, "--yes")
        log = self.json("audit", "t")
        self.assertEqual([e["action"] for e in log["events"]][-2:], ["generate key", "delete key"])
        self.qhsm("token", "rotate", "t")
        self.assertTrue(self.json("audit", "t", "--expect", log["checkpoint"])["verified"])
        shutil.copy(self.dir / "old", self.file)
        self.qhsm("token", "rotate", "t")
        self.refused("rolled back", "audit", "t", "--expect", log["checkpoint"])

    def test_the_doctor_says_how_to_mend(self):
        self.qhsm("doctor")
        os.chmod(self.file, 0o604)
        [finding] = [row for row in self.json("doctor", status=1) if row["status"] == "error"]
        self.run_tool(*re.search("run '(.*)'", finding["detail"])[1].split())
        self.qhsm("doctor")
        limited = self.run_tool("prlimit", "--memlock=0", CLI, "doctor").stdout
        self.assertIn(b"ulimit -l", limited)
        Path(self.file).write_text("not a token" * 100)
        self.assertIn(self.file, self.qhsm("doctor", status=1))
        self.refused(self.file, "token", "list")


class EarlierReleases(CliTest):
    """Each stored format has a sample token and backup, which are never made again."""

    def assert_whole(self, sample):
        self.assertEqual(self.json("token", "check", "sample"), {"intact_objects": 8, "damage": []})
        pems = re.findall("-+BEGIN.*?END.*?\n", sample.with_suffix(".public.pem").read_text(), re.DOTALL)
        for label, public in zip(("rsa2048", "p256", "ed25519"), pems, strict=True):
            self.assert_signs(public, label, "--token", "sample")
        value = self.run_tool(CLI, "key", "export", "aes128", "--token", "sample", "--unencrypted")
        self.assertEqual(value.stdout, bytes(range(16)))
        self.assertEqual(self.labels("cert", "list", "--token", "sample"), ["p256"])
        self.assertTrue(self.json("audit", "sample", "--so")["verified"])
        self.qhsm("token", "delete", "sample", "--yes")

    def test_every_sample_opens_whole(self):
        samples = list((Path(__file__).resolve().parent / "samples").glob("*.db"))
        self.assertTrue(samples)
        for sample in samples:
            (self.home / "0").mkdir(parents=True)
            shutil.copyfile(sample, self.home / "0/token.db")
            self.assert_whole(sample)
            self.qhsm("token", "restore", sample.with_suffix(".backup"))
            self.assert_whole(sample)


class Documentation(CliTest):
    def test_every_command_is_in_the_manual(self):
        page = (Path(os.environ["QHSM_TEST_SOURCE"]) / "docs/cli.md").read_text()
        commands = re.findall("^## qhsm (.*)", self.qhsm("--manual"), re.MULTILINE)
        self.assertIn("token init", commands)
        for command in commands:
            self.assertIn("Usage:", self.qhsm(*command.split(), "--help"))
            if not command.startswith(("group ", "provision ")):
                self.assertIn(f"`{command}", page)


if __name__ == "__main__":
    unittest.main()
