import sys

import pytest

from neatgpu.cli import main


@pytest.fixture
def neatgpu(capsys, monkeypatch):
    """Run a command line here, and return its exit status, output and messages."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(line):
        with pytest.raises(SystemExit) as ending:
            main(line.split())
        return ending.value.code, *capsys.readouterr()

    return run
