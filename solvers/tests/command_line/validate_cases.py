"""Holds the repository's case files against the JSON Schema in the file that is named, and then some slips."""

import json
import sys
import tomllib
from pathlib import Path

from jsonschema import Draft7Validator

ROOT = Path(__file__).parents[3]
# Those in `tests/benches/everything` are parts of cases.
FOLDERS = [
    "solvers/examples/cases",
    "tests/benches",
    "tests/benches/programs",
    "tests/benches/solvers",
    "tests/peers/cases",
]

schema = json.loads(Path(sys.argv[1]).read_text())
Draft7Validator.check_schema(schema)
validator = Draft7Validator(schema)
cases = {path.stem: tomllib.loads(path.read_text()) for folder in FOLDERS for path in (ROOT / folder).glob("*.toml")}
for case in cases.values():
    validator.validate(case)

sod = cases["sod"]
for change in [
    {"scheme": {"flux": "HLLC"}, "output": {"formats": "npy"}},
    {"initial": {"rho": [{"file": "a.asc", "outside": 0}, {"file": ["b.asc"], "scale": "1/2"}]}},
    {"boundary": {"x": {"incoming": {"eta": {"file": "tide.csv"}}}}},
]:
    validator.validate(sod | change)
for slip in [
    {"tme": {}},
    {"time": {"ends": 1}},
    {"scheme": {"flux": "hlc"}},
    {"scheme": {"fallback": "yes"}},
    {"equations": {"name": "euler", "manning": 0}},
    {"boundary": {"all": "walls"}},
]:
    assert not validator.is_valid(sod | slip), slip
