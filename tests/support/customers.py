"""The synthetic customer records of the record linkage guide."""

import runpy
from pathlib import Path
from types import SimpleNamespace

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
customers = SimpleNamespace(**runpy.run_path(str(EXAMPLES / "make_customers.py")))
