import subprocess

from harness import ROOT, TOOLS


def test_the_manual_has_the_tables_that_the_code_prints():
    printed = subprocess.run([TOOLS / "settings_table"], capture_output=True, text=True, check=True)
    parts = (ROOT / "docs" / "settings.md").read_text().strip().split("\n\n")
    assert [part for part in parts if part[0] == "|"] == printed.stdout.strip().split("\n\n")
