"""The `python` tool, and the long-lived processes under it."""

import re

import pytest

from hydrant.domain import events as ev
from hydrant.domain.inbox import Message, Stop
from hydrant.sandbox import running, unattended
from tests.support.agent import SESSION
from tests.support.computer import Computer
from tests.support.sandboxes import eventually

FRESH = "[A new Python process: nothing from earlier calls is defined.]"


@pytest.fixture
async def computer(tmp_path):
    async with Computer(tmp_path) as computer:
        yield computer


async def test_state_lasts_and_the_last_expression_is_shown(computer):
    assert await computer.python("x = 20\nprint('é')\nx + 1") == f"{FRESH}\né\n21"
    assert await computer.python("import os; _ = os.system('echo child')") == "child"
    assert await computer.python("import asyncio\nawait asyncio.sleep(0, x)") == "20"
    assert await computer.python("x += 1") == "[no output]"
    assert "NameError" in await computer.use("python", f"{SESSION}/child", code="x")
    await computer.shell("echo 'y = 5' > mine.py; rm -rf /tmp/*")
    assert await computer.python("import mine; mine.y + x") == "26"


async def test_a_fault_shows_only_the_cells_own_lines_and_keeps_the_state(computer):
    await computer.python("def half(n):\n    return n / 0")
    told = await computer.python("half(1)")
    assert "return n / 0" in told and told.endswith("ZeroDivisionError: division by zero")
    assert "kernel.py" not in told
    for code, error in (("def (", "SyntaxError"), ("input()", "EOFError"), ("exit(2)", "SystemExit: 2")):
        assert error in await computer.python(code)
    assert await computer.python("half.__name__") == "'half'"


async def test_figures_and_images_come_back_as_pictures_once(computer):
    code = """
import matplotlib.pyplot as plt
from PIL import Image
plt.plot([1, 3, 2]); plt.show()
Image.new("CMYK", (40, 30))
"""
    assert await computer.python(code) == f"{FRESH}\n[Picture 1: image, 40x30]\n[Picture 2: figure]"
    assert await computer.python("1") == "1"
    assert [event.medium.mime[:6] for event in await computer.events(ev.Attached)] == ["image/"] * 2


async def test_an_interrupt_keeps_the_state(computer):
    await computer.python("x = 1")
    told = await computer.python("print('begun')\nwhile True: pass", timeout=1)
    assert told.startswith("begun") and told.endswith("time limit of 1 s. Variables are kept.]")
    turn = await computer.begin("python", code="import time; open('up', 'w'); time.sleep(100)")
    await computer.use("shell", f"{SESSION}/child", command="until [ -e up ]; do sleep 0.02; done")
    await computer.runtime.inbox.send(SESSION, Stop("stop"))
    await computer.reply(turn)
    assert await computer.python("x") == "1"


async def test_the_model_hears_when_the_state_is_lost(computer):
    await computer.python("import os, signal, time")
    told = await computer.python(
        "signal.signal(2, signal.SIG_IGN); print('deaf'); time.sleep(100)", timeout=1
    )
    assert told.startswith("deaf\n[Python was killed at its time limit") and "are gone" in told
    assert f"{FRESH}\n[no output]\n[Python ended with exit code 7." in await computer.python(
        "import os; os._exit(7)"
    )
    await computer.python("x = 1")
    await computer.kill_sandbox()
    assert (await computer.python("x")).startswith(FRESH)


async def test_long_output_is_cut_and_kept_for_each_call(computer):
    for word in ("one", "two"):
        told = await computer.python(f"for n in range(20_000): print('{word}', n)")
        path = re.search(r"All of it is in (\S+)\]", told)[1]
        assert await computer.shell(f"wc -l < {path}; head -n 1 {path}") == f"20000\n{word} 0"


async def test_a_large_answer_comes_whole_and_one_past_the_limit_ends_the_process(computer):
    program = "import sys\nfor line in sys.stdin: print('é' * int(line), flush=True)"

    async def ask(count):
        job = running.Job(f'exec python3 -c "{program}"', 60, process="repeater", message=str(count))
        result = await unattended.run(computer.services, SESSION, Message(str(count), "", "terminal"), job)
        return isinstance(result, running.Finished) and result

    large, small, huge = [await eventually(lambda n=n: ask(n)) for n in (700_001, 0, 9_000_000)]
    assert large.fresh and large.output == "é" * 700_001
    assert (small.fresh, small.code, small.output) == (False, 0, "")
    assert huge.code and len(huge.output) < 1000
