"""Where the tests' own files lie."""

from pathlib import Path

SUPPORT = Path(__file__).parent
DATA = SUPPORT.with_name("data")
ROOT = SUPPORT.parents[1]
EXAMPLES = ROOT / "examples"
