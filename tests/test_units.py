"""Runs the cmocka programs."""
import pytest

from support.database import BUILD, ROOT
from support.tools import run


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("tests/unit/*.c")))
def test_unit(name):
    assert "[       OK ]" in run(BUILD / "tests" / "unit" / name)
