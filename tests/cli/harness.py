"""Runs the built `qhsm` as a user would, in a scratch folder with a token home of its own."""

import json
import os
import pty
import select
import subprocess
import tempfile
import unittest
from pathlib import Path

CLI = os.environ["QHSM_TEST_CLI"]
PIN = "user-pin"
SO_PIN = "officer-pin"
CHEAP = ("--pin-memory", "1", "--pin-passes", "1")


class CliTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.dir = Path(scratch.name)
        self.home = self.dir / "home"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("QHSM_")}
        self.env.update(
            QHSM_HOME=str(self.home), QHSM_PIN=PIN, QHSM_SO_PIN=SO_PIN, QHSM_LOG=str(self.dir / "log")
        )

    def run_tool(self, *command, status=0, stdin=b"", **env):
        """An empty value in `env` counts as not set."""
        done = subprocess.run(
            command, cwd=self.dir, env=self.env | env, input=stdin, capture_output=True, check=False
        )
        self.assertEqual(done.returncode, status, f"{command}\n{done.stdout!r}\n{done.stderr!r}")
        return done

    def qhsm(self, *words, **options):
        return self.run_tool(CLI, *words, **options).stdout.decode()

    def json(self, *words, **options):
        return json.loads(self.qhsm(*words, "--json", **options))

    def refused(self, cause, *words, status=1, **options):
        error = self.run_tool(CLI, *words, status=status, **options).stderr.decode()
        self.assertIn(cause, error)
        self.assertNotIn("Sanitizer", error)
        return error

    def openssl(self, *words, **options):
        return self.run_tool("openssl", *words, **options).stdout.decode()

    def init(self, label="t", *options):
        return self.json("token", "init", label, *CHEAP, *options)

    def labels(self, *listing):
        return [row["label"] for row in self.json(*listing)]

    def keys(self, token="t"):
        return self.labels("key", "list", "--token", token)

    def assert_signs(self, public_pem, *key, **options):
        """The key signs a request that OpenSSL verifies under `public_pem`."""
        request = self.qhsm("key", "csr", *key, "--subject", "CN=test", **options)
        done = self.run_tool("openssl", "req", "-verify", "-noout", "-pubkey", stdin=request.encode())
        self.assertIn(b"verify OK", done.stderr)
        self.assertEqual(done.stdout.decode(), public_pem)

    def on_terminal(self, words, dialogue, status=0):
        """Answers each prompt of `dialogue` in turn, with no PIN in the environment."""
        env = self.env | {"QHSM_PIN": "", "QHSM_SO_PIN": ""}
        child, terminal = pty.fork()
        if child == 0:
            os.execve(CLI, [CLI, *words], env)
        self.addCleanup(os.close, terminal)

        def read():
            self.assertTrue(select.select([terminal], [], [], 60)[0], screen)
            try:
                return os.read(terminal, 4096)
            except OSError:
                return b""

        screen = b""
        for prompt, answer in dialogue:
            start = len(screen)
            while prompt.encode() not in screen[start:]:
                more = read()
                self.assertTrue(more, screen)
                screen += more
            os.write(terminal, answer.encode() + b"\n")
        while more := read():
            screen += more
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), status, screen)
        return screen.decode()
