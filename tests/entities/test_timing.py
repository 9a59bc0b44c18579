import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from entities.timing import TIMING, Timing
from tests.support.timing import override_timing, timing_env


def test_an_override_ends_with_its_block():
    before = TIMING.oidc_timeout
    with override_timing(oidc_timeout=0.25):
        assert TIMING.oidc_timeout == 0.25
    assert TIMING.oidc_timeout == before


def test_overrides_that_end_out_of_order_leave_nothing_behind():
    before = TIMING.oidc_timeout
    with ExitStack() as outer:
        with override_timing(oidc_timeout=1):
            outer.enter_context(override_timing(oidc_timeout=2))
        assert TIMING.oidc_timeout == 2
    assert TIMING.oidc_timeout == before


def test_a_misspelt_name_is_refused(timing, tmp_path):
    with pytest.raises(AttributeError, match="leese"):
        timing(leese=1)
    with pytest.raises(TypeError, match="leese"):
        timing_env(tmp_path, leese=1)


def test_another_process_takes_its_timings_from_the_test(tmp_path):
    program = "from entities.timing import TIMING; print(TIMING)"
    env = os.environ | timing_env(tmp_path, lease=2)

    shown = subprocess.check_output([sys.executable, "-P", "-c", program], env=env, text=True)

    assert shown.strip() == repr(Timing(lease=2))
