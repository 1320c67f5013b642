"""What every adapter does alike."""

import asyncio
import itertools
import json
import threading

import pytest

from hydrant.domain.transcript import AssistantMessage, ToolCall, ToolResult, ToolResults, Usage, UserMessage
from tests.support.model_server import Calls, CutOff, ModelServer, Say
from tests.support.model_talk import Talk, build

LS = ("shell", {"command": "ls"})


async def test_text_is_streamed_and_usage_is_counted_once(connect, provider):
    talk = await connect(provider, Say("Grüße 👋", thinking="hidden"))
    reply = await talk.say()
    assert (reply.message.text, reply.stop) == ("Grüße 👋", "done")
    assert talk.streamed == ["Grü", "ße 👋"]
    assert reply.usage == Usage(input=100, output=20, cache_read=40, cache_write=10)
    assert (talk.sent.system, talk.sent.tools) == ("Be brief.", ["shell", "write_file"])


async def test_parallel_calls_and_their_results_go_round(connect, provider):
    talk = await connect(
        provider, Calls(LS, ("write_file", {"content": "é\n"}), text="On it.", thinking="hm")
    )
    calls = (await talk.say()).message.calls
    assert [(call.name, json.loads(call.arguments), call.fault) for call in calls] == [
        (*LS, ""),
        ("write_file", {"content": "é\n"}, ""),
    ]
    await talk.answer_calls("fine")
    assert talk.sent.results == ["fine", "fine"]
    assert talk.sent.messages[1].text == "On it."


async def test_each_request_extends_the_one_before_on_one_connection(connect, provider):
    answers = Calls(LS, thinking="one"), Say("first", thinking=""), Say(""), Calls(LS, LS, thinking="two")
    talk = await connect(provider, *answers)
    await talk.say()
    await talk.answer_calls()
    await talk.say("more")
    await talk.go(UserMessage("and"), UserMessage("more"))
    await talk.answer_calls()
    # Bedrock's cache point has to move with the end of the conversation.
    bodies = [
        request.raw.replace(b',"cache_control":{"type":"ephemeral"}', b"") for request in talk.server.requests
    ]
    assert all(later.startswith(earlier.removesuffix(b"]}")) for earlier, later in itertools.pairwise(bodies))
    assert talk.server.connections == 1


async def test_a_call_that_was_cut_off_never_runs_and_is_stored_as_valid_json(connect, provider):
    talk = await connect(provider, CutOff(LS, ("write_file", {"content": "lost " * 50}), thinking="hm"))
    reply = await talk.say()
    whole, cut = reply.message.calls
    assert (reply.stop, whole.fault, cut.arguments) == ("length", "", "{}")
    assert "smaller pieces" in cut.fault
    assert "lost" not in reply.message.native
    assert (await talk.answer_calls()).message.text == "ok"


@pytest.mark.parametrize("arguments", ["", '{"content": "closed by the server"}'])
async def test_a_last_call_at_the_output_limit_is_cut_off_even_if_it_parses(connect, provider, arguments):
    talk = await connect(provider, Calls(("write_file", arguments), stop="length"))
    assert "cut off" in (await talk.say()).message.calls[0].fault


async def test_calls_that_no_provider_would_take_back_get_a_fault(connect, provider):
    bad = ['{"a": ', "[1]", "null", '{"a": NaN}', '{"a": "\\ud83d"}', '{"a":' + "[" * 100_000]
    talk = await connect(provider, Calls(*(("shell", text) for text in bad), ("sh/ell", {}), ("", {})))
    calls = (await talk.say()).message.calls
    assert [(bool(call.fault), call.arguments) for call in calls] == [(True, "{}")] * 8
    assert (await talk.answer_calls()).message.text == "ok"


async def test_a_call_without_arguments_runs(connect, provider):
    talk = await connect(provider, Calls(("shell", "")))
    (call,) = (await talk.say()).message.calls
    assert (call.arguments, call.fault) == ("{}", "")


@pytest.mark.parametrize("answer", [Say(""), Say(" \n"), Say("", thinking="only this", stop="length")])
async def test_an_empty_reply_does_not_break_the_next_request(connect, provider, answer):
    talk = await connect(provider, answer)
    assert not (await talk.say()).message.text.strip()
    assert (await talk.say("")).message.text == "ok"


async def test_surrogates_are_joined_or_replaced_in_both_directions(connect, provider):
    talk = await connect(provider, Calls(LS, text="\udc00\ud83d\ude00!"))
    assert (await talk.say("half \ud83d")).message.text == "\ufffd😀!"
    assert "".join(talk.streamed).encode()
    await talk.answer_calls("\udfff")
    assert (talk.sent.last_user, talk.sent.results) == ("half \ufffd", ["\ufffd"])


async def test_a_refusal_runs_nothing(connect, provider):
    talk = await connect(provider, Calls(LS, text="No.", thinking="hm", stop="refused"))
    reply = await talk.say()
    assert (reply.stop, reply.message.text, reply.message.calls) == ("refused", "No.", ())
    assert (await talk.say()).message.text == "ok"


def foreign_history():
    history = [UserMessage("go")]
    for ids in (["functions.shell:0", "x" * 200], ["call_0"], ["call_0"]):
        calls = tuple(ToolCall(call_id, "shell", '{"command": "ls"}') for call_id in ids)
        results = tuple(ToolResult(call_id, "", is_error=True) for call_id in ids)
        history += [AssistantMessage(" ", calls), ToolResults(results)]
    return history


async def test_history_from_another_provider_is_accepted(connect, provider):
    talk = await connect(provider, Calls(LS, thinking="hm"))
    await talk.go(*foreign_history())
    await talk.answer_calls()
    assert talk.sent.results == ["(no output)"] * 4 + ["done"]


async def test_history_that_ends_with_a_foreign_reply_is_not_sent_as_a_prefill(connect, provider):
    talk = await connect(provider, Say("rest", thinking="hm"))
    await talk.go(UserMessage("go"), AssistantMessage("paused elsewhere"))
    await talk.say()
    assert [message.role for message in talk.sent.messages] == ["user", "assistant"] * 2 + ["user"]


async def test_a_request_without_tools_tells_of_earlier_calls_in_text(connect, provider):
    talk = await connect(provider, Calls(LS, thinking="hm"))
    await talk.say()
    await talk.answer_calls("three files")
    talk.tools = ()
    await talk.say("Sum it up.")
    texts = "\n".join(message.text for message in talk.sent.messages)
    assert not any(message.calls for message in talk.sent.messages)
    assert '{"command": "ls"}' in texts
    assert "three files" in texts


async def test_a_cancelled_call_leaves_the_model_usable(provider):
    arrived, release = threading.Event(), threading.Event()

    def script(request):
        if request.last_user == "slow":
            arrived.set()
            release.wait(60)
        return "ok"

    with ModelServer(script) as server:
        model = await build(server.config(provider))
        slow = asyncio.create_task(Talk(model).say("slow"))
        await asyncio.to_thread(arrived.wait, 60)
        slow.cancel()
        with pytest.raises(asyncio.CancelledError):
            await slow
        assert (await Talk(model).say()).message.text == "ok"
        release.set()
        await model.close()
