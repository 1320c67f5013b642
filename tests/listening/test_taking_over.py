"""`hydrant serve --poll` and bots that are served elsewhere."""

import contextlib
import os
import pty
import signal
import subprocess
from types import SimpleNamespace

import pytest

from tests.support.polled_telegram import PolledTelegram
from tests.support.served import PATIENCE, Served
from tests.support.talking_discord import TalkingDiscord

POLL = ("serve", "--port", "0", "--poll")
URL = "https://deployed.example"


@pytest.fixture
def deployed(tmp_path):
    with PolledTelegram() as telegram, TalkingDiscord() as discord:
        telegram.webhook, discord.endpoint = {"url": f"{URL}/telegram/tg"}, f"{URL}/discord/dc"
        served = Served(tmp_path, chats=[telegram, discord], arguments=["--poll", "--take-over"])
        yield SimpleNamespace(telegram=telegram, discord=discord, served=served)
        served.close()


def test_without_a_terminal_it_refuses_and_changes_nothing(deployed):
    done = deployed.served.run(*POLL)
    assert done.returncode == 1
    for said in ("--take-over", f"{URL}/telegram/tg", f"{URL}/discord/dc", "hydrant config push"):
        assert said in done.stderr
    assert deployed.telegram.webhook and deployed.discord.endpoint and not deployed.discord.greetings


@pytest.mark.parametrize("answer", ["y", "", "interrupt"])
def test_in_a_terminal_it_asks(deployed, answer):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = subprocess.Popen(["hydrant", *POLL], env=deployed.served.env, **streams)
    os.close(theirs)
    try:
        seen = b""
        while b"[y/N]" not in seen:
            seen += os.read(ours, 4096)
        if answer == "interrupt":
            # Python sleeps through a signal that comes between its prompt and its read.
            for _ in range(3):
                process.send_signal(signal.SIGINT)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(5)
        else:
            os.write(ours, f"{answer}\n".encode())
        if answer == "y":
            deployed.telegram.wait_until(lambda: not deployed.telegram.webhook)
            process.terminate()
        assert (process.wait(PATIENCE) == 0) == (answer == "y") == (deployed.telegram.webhook is None)
    finally:
        process.kill()
        process.wait()
        os.close(ours)


def test_it_takes_over_when_told_to_and_leaves_a_webhook_that_comes_back(deployed):
    telegram, served = deployed.telegram, deployed.served.start()
    served.wait_for_output("polling as")
    served.wait_for_output("connected to the Gateway")
    assert not telegram.webhook and not deployed.discord.endpoint
    telegram.webhook = {"url": URL}
    served.wait_for_output("webhook is active")
    assert served.stop(signal.SIGINT) == 0
    assert telegram.webhook and "hydrant config push" in served.output.splitlines()[-1]


def test_a_gateway_that_refuses_the_bot_leaves_its_endpoint(deployed):
    deployed.discord.refuses_identify = True
    done = deployed.served.run(*POLL, "--take-over")
    assert done.returncode == 1 and "Authentication failed" in done.stderr and "Traceback" not in done.stderr
    assert deployed.discord.endpoint


def test_a_wrong_token_is_named_and_not_shown(deployed):
    deployed.served.env["TG_TOKEN"] = "1:wrong-token-wrong-token"
    done = deployed.served.run(*POLL)
    assert done.returncode == 1 and "bot tg" in done.stderr and "token" in done.stderr
    assert "wrong-token" not in done.stderr


def test_without_the_gateways_library_it_gives_the_line_that_installs_it(deployed):
    script = "import sys; sys.modules['hikari'] = None; from hydrant.cli.main import main; main()"
    done = subprocess.run(
        ["python", "-c", script, *POLL, "--take-over"],
        env=deployed.served.env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "-m pip install 'hikari>=2.7,<3'" in done.stderr
    assert deployed.telegram.webhook
