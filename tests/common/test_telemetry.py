"""Flower reads its switch once, as it is imported, so ours must be set by then."""

import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    "first", ["trodden_client.transport.link", "trodden_server.deployment.link_state"]
)
def test_flowers_telemetry_is_off_whichever_package_is_imported_first(first):
    program = f"import {first}, flwr.supercore.telemetry as t; print(t.FLWR_TELEMETRY_ENABLED)"
    unset = {name: text for name, text in os.environ.items() if not name.startswith("FLWR_")}
    assert subprocess.check_output([sys.executable, "-c", program], env=unset, text=True) == "0\n"
