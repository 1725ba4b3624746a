"""Where the public robot recordings are, which the project credits but may not redistribute."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("MOTORIUM_DATA", ROOT.parent / "shared" / "data"))
LAYOUTS = ROOT / "examples" / "layouts"
