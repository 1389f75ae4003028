"""scripts/check-includes, on small trees."""

import subprocess
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "check-includes"


def check(includes: dict[str, str]) -> subprocess.CompletedProcess[str]:
    """Runs the script on a tree in which each file includes one header."""
    with tempfile.TemporaryDirectory() as tree:
        Path(tree, "include").mkdir()
        for name, header in includes.items():
            path = Path(tree, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f'#include "{header}"\n')
        return subprocess.run([SCRIPT, tree], capture_output=True, text=True, check=False)


class Includes(unittest.TestCase):
    def assert_refused(self, includes: dict[str, str], *lines: str) -> None:
        result = check(includes)
        self.assertEqual(result.returncode, 1)
        for line in lines:
            self.assertIn(line, result.stderr)

    def test_folders_in_order_pass(self) -> None:
        result = check({"data/a/a.h": "data/b/b.h", "data/b/b.h": "core/c.h", "core/c.h": "stdio.h"})
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_a_long_cycle_is_refused_with_its_includes(self) -> None:
        cycle = {"data/a/a.h": "data/c/c.h", "data/c/c.h": "data/b/b.h", "data/b/b.c": "data/a/a.h"}
        self.assert_refused(cycle, "a cycle", *(f"{name}:1: {header}" for name, header in cycle.items()))

    def test_a_folder_and_its_subfolder_are_two(self) -> None:
        self.assert_refused({"core/a/a.c": "core/a/b/b.h", "core/a/b/b.h": "core/a/a.h"}, "a cycle")

    def test_short_paths_hide_no_cycle(self) -> None:
        self.assert_refused({"cli/a.h": "b/b.h", "cli/b/b.h": "a.h"}, "a cycle")

    def test_a_folder_includes_only_those_below_it(self) -> None:
        self.assert_refused({"formats/a.c": "data/b.h"}, "formats/ may not include data/")
        self.assert_refused({"cli/a.c": "core/b.h"}, "cli/ may not include core/")
        self.assert_refused({"estimator/a.c": "devices/cpu/b.h"}, "only devices/ may know the backends")
        self.assert_refused({"core/a.c": "../data/b.h"}, "a path without ..")


if __name__ == "__main__":
    unittest.main()
