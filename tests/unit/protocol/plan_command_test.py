"""`qhsm group plan`, as a user runs it."""

import os
import sys
import unittest

sys.path.insert(0, os.path.join(os.environ["QHSM_TEST_SOURCE"], "tests", "cli"))
from harness import CliTest

PLAN = ("group", "plan", "--attack-time", "3600")
HERMES = ("--model", "118,-18,31,7", "--node-cost", "910", "--epoch", "5")


def shape(plan):
    return plan["nodes"], plan["threshold"]


class PlanTest(CliTest):
    def test_rates_a_given_shape(self):
        plan = self.json(*PLAN, "--nodes", "8", "--threshold", "5", "--epoch", "5")
        self.assertAlmostEqual(plan["risk_per_epoch"] * 1e13, 2.87, places=2)
        self.assertAlmostEqual(plan["risk_per_year"] * 1e6, 1.81, places=2)
        self.assertFalse(plan["cheaters_cannot_destroy_keys"])
        self.assertIsNone(plan["nodes_that_may_be_down_for_ecdsa"])

    def test_recommends_a_shape_that_survives_unless_told_otherwise(self):
        limits = (*PLAN, *HERMES, "--budget", "7280", "--latency", "150")
        self.assertEqual(shape(self.json(*limits)), (7, 4))
        plan = self.json(*limits, "--secrecy-only")
        self.assertEqual((shape(plan), plan["cost"]), ((8, 5), 7280))
        self.assertAlmostEqual(plan["latency_ms"], 140.2)

    def test_fits_samples(self):
        samples = [f"--sample={n}, {k}, {1 + k}" for n, k in [(2, 2), (3, 2), (5, 3), (9, 9), (9, 2)]]
        plan = self.json(*PLAN, *samples, "--epoch", "5", "--latency", "4.5")
        self.assertEqual(shape(plan), (5, 3))

    def test_measures_this_machine(self):
        plan = self.json(*PLAN, "--bits", "1024", "--nodes", "4", "--ecdsa", "--measure")
        self.assertEqual(shape(plan), (4, 2))
        self.assertGreaterEqual(plan["epoch_seconds"], 1)
        self.assertEqual(len(plan["latency_model"]), 4)

    def test_names_what_is_wrong(self):
        self.refused("no group meets", *PLAN, *HERMES, "--budget", "1000")
        self.refused("--threshold", *PLAN, "--nodes", "3", "--threshold", "4", status=2)
        self.refused("--node-cost", *PLAN, "--budget", "5", status=2)
        self.refused("4 numbers", *PLAN, "--model", "1,2", status=2)
        self.refused("four shapes", *PLAN, "--sample", "3,2,1", status=2)


if __name__ == "__main__":
    unittest.main()
