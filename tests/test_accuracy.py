"""The accuracy that the docs state, on code that others wrote and Debian ships."""
from pathlib import Path

import pytest

from support import field_truth

STB = Path("/usr/include/stb")
DECODERS = """
#define STB_IMAGE_IMPLEMENTATION
#define STB_TRUETYPE_IMPLEMENTATION
#include "stb_image.h"
#include "stb_truetype.h"
#include "stb_vorbis.h"
"""


@pytest.mark.skipif(not STB.is_dir(), reason="libstb-dev is not installed")
@pytest.mark.parametrize("target", ["x86_64", "powerpc64le", "aarch64"])
def test_fields_agree_with_gcc(tmp_path, target):
    source, program = tmp_path / "decoders.c", tmp_path / "decoders.so"
    source.write_text(DECODERS)
    truth = field_truth.build(program, f"{target}-linux-gnu-gcc", ["-O2", f"-I{STB}"], [source])
    score = field_truth.score(program, truth)
    assert len(truth) > 3000
    assert score.percent(score.wrong) <= 0.1, score.wrong
    assert score.percent(score.right) >= 98, score.unknown
