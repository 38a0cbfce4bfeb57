import logging

import pytest

from neatgpu.reporting.progress import shown


@pytest.mark.parametrize(("level", "logged"), [(logging.WARNING, []), (logging.INFO, ["during", "after"])])
def test_showing_notes_does_not_change_what_the_users_log_gets(level, logged, caplog, capsys):
    caplog.set_level(level)
    caplog.handler.setLevel(logging.NOTSET)  # as basicConfig leaves it
    with shown(True):
        logging.getLogger("neatgpu").info("during")
    logging.getLogger("neatgpu").info("after")
    logging.getLogger("neatgpu").warning("at last")
    assert caplog.messages == [*logged, "at last"]
    assert capsys.readouterr().err == "during\n"
