import time
import tracemalloc
from pathlib import Path

import pytest

import neatgpu as ng
from neatgpu.storage.toml import parsed_toml

BEYOND = {
    "a" + ".a" * 20_000 + " = 1": "a key of more than 16 parts",
    "[a" + " . 'a'" * 20_000 + "]": "a key of more than 16 parts",
    'x = "#"\ny = """ "" """\n"a"' + '."a"' * 16 + " = 1": "a key of more than 16 parts",
    "\n" * 200_000 + "a" + ".a" * 16 + " = 1": "a key of more than 16 parts",
    "seed = " + "9" * 5000: "a key or number of over 1,000 characters",
    "seed = 0x" + "f" * 5000: "a key or number of over 1,000 characters",
    "seed = " + "[" * 17 + "]" * 17: "nested more than 16 deep",
    "seed = " + "{a = " * 20_000: "nested more than 16 deep",
    "".join(f"[t{i}.a.a.a.a]\n" for i in range(20_000)): "more than 2,000 keys",
    "".join(f"k{i}.a.a.a = 1\n" for i in range(20_000)): "more than 2,000 keys",
    "seed = " + '"\\' * 100_000: "is not valid TOML",
    f'"{"k" * 100_000}" = 1': "does not exist",
    "seed = " + "9" * 999: "seed must be a whole number",
}


@pytest.mark.parametrize("text", BEYOND, ids=range(len(BEYOND)))
def test_a_file_beyond_a_limit_is_refused_briefly_quickly_and_in_little_memory(text):
    Path("mine.toml").write_text(text)
    began = time.thread_time()
    tracemalloc.start()
    try:
        with pytest.raises(ng.UsageError, match=rf"mine\.toml.* {BEYOND[text]}") as refusal:
            ng.Config.load("mine.toml")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(str(refusal.value)) < 250
    assert time.thread_time() - began < 5
    assert peak < 20 * 2**20


def test_strings_comments_and_long_lists_count_against_no_limit():
    noise = "a." * 600 + "[" * 20 + "=" * 2001
    rows = ",\n".join(["[0.5, -1.5e-3]", "[0.5]"] * 2500)
    text = f"# {noise}\na = \"\\\"{noise}\"\nb = '''\n'{noise}'''\nc = [\n{rows}\n]\n{'.'.join('d' * 16)} = 1"
    values = parsed_toml(text, "mine.toml")
    assert (values["a"], values["b"], len(values["c"])) == (f'"{noise}', f"'{noise}", 5000)


def test_python_values_of_the_same_kinds_are_refused_too():
    endless = {}
    endless["genome"] = endless
    for arguments in ({"config": endless}, {"config": {"population": 10**5000}}, {"seed": 10**5000}):
        with pytest.raises(ng.UsageError, match=r"does not exist|got a number of over 400 digits"):
            ng.evolve("xor", **arguments)
