import re

import pytest

from hydrant.agent import budget_rows
from hydrant.domain import events as ev
from hydrant.domain.inbox import Rights
from hydrant.sandbox.workspace import open_files_of
from tests.support.agent import CHAT, SESSION, until
from tests.support.endpoints import TOKEN, HomeAssistant, ImageService, picture
from tests.support.plugged import Plugged

HALL_ON = {"domain": "light", "service": "turn_on", "data": {"entity_id": "light.hall"}}


@pytest.fixture
def house():
    with HomeAssistant() as server:
        yield server


def at_home(home, house, **more):
    wanted = {"home_assistant": {"url": f"{house.url}/", "token": TOKEN, **more}}
    return Plugged(home, wanted, permissions={"mode": "auto"})


async def saved(agent, text):
    files = await open_files_of(agent.runtime.services, SESSION)
    return await files.get(re.search(r"/workspace/(\S+\.\w+)", text)[1])


async def test_a_generated_picture_reaches_the_chat_and_the_workspace(tmp_path):
    with ImageService() as service:
        wanted = {"images": {"base_url": f"{service.url}/v1", "model": "painter", "api_key": "secret:PAINT"}}
        async with Plugged(tmp_path, wanted) as agent:
            await agent.backend.secrets.put("PAINT", TOKEN)
            await agent.send('generate_image {"prompt": "a heron", "size": "1536x1024"}', to=CHAT)
            await agent.decide(*await agent.questions(), "always")
            await until(lambda: any("sent to the user" in text for text in agent.chat.texts))
            [part] = [part for part in agent.chat.parts if part.file]
            assert (part.file.mime, part.data) == ("image/png", picture("PNG"))
            assert await saved(agent, agent.chat.texts[-1]) == picture("PNG")
            assert service.asked == [{"model": "painter", "prompt": "a heron", "n": 1, "size": "1536x1024"}]

            assert "400" in await agent.use("generate_image", prompt="a heron", size="10x10")
            for image, fault in [
                ({"url": service.url}, "no image data"),
                ({"b64_json": "aGk="}, "no picture"),
            ]:
                service.image = image
                assert fault in await agent.use("generate_image", prompt="a heron")
            await agent.backend.secrets.put("PAINT", "a-key-that-has-lapsed")
            text = await agent.use("generate_image", prompt="a heron")
            assert "401" in text and "lapsed" not in text


async def test_pictures_stop_at_the_budget_and_a_refused_one_is_free(tmp_path):
    with ImageService() as service:
        images = {"base_url": f"{service.url}/v1", "model": "painter", "api_key": TOKEN, "price": 2}
        settings = {"permissions": {"mode": "auto"}, "budgets": {"person": "$5"}}
        async with Plugged(tmp_path, {"images": images}, **settings) as agent:
            assert "400" in await agent.use("generate_image", prompt="a heron", size="10x10")
            for _ in range(2):
                assert "Saved as" in await agent.use("generate_image", prompt="a heron")
            before = len(service.asked)
            text = await agent.use("generate_image", prompt="a heron")
            assert "$2.00, which your daily budget has no room for" in text and len(service.asked) == before
            month = budget_rows.of_month(budget_rows.today(agent.runtime.services.config.zone))
            assert 4_000_000 <= (await agent.backend.table.get(month.key))[month.field("cost")] < 5_000_000


async def test_states_are_read_by_owners_and_without_a_cameras_token(tmp_path, house):
    async with at_home(tmp_path, house) as agent:
        assert await agent.use("home_states", search="LAMP hall") == "light.hall (Hall lamp): off"
        assert "sensor.attic: 21.5 °C" in await agent.use("home_states")
        camera = await agent.use("home_state", entity_id="camera.door")
        assert "Acme" in camera and "f00dfeed" not in camera
        assert "no such entity" in await agent.use("home_state", entity_id="light.cellar")
        assert "Wrong arguments" in await agent.use("home_state", entity_id="../config")
        assert "Only an owner" in await agent.use("home_states", rights=Rights("member"))


async def test_a_service_call_asks_even_in_auto_mode_unless_its_domain_is_routine(tmp_path, house):
    async with at_home(tmp_path, house, routine=["weather"]) as agent:
        turn = await agent.start("home_call_service", **HALL_ON)
        [question] = await agent.questions()
        assert not house.calls and not question.scopes
        await agent.decide(question)
        assert (await agent.reply(turn)).text.endswith("light.hall (Hall lamp): on")
        forecast = {"domain": "weather", "service": "get_forecasts"}
        assert "rain" in await agent.use("home_call_service", **forecast, return_response=True)
        assert "answered 400" in await agent.use("home_call_service", **forecast)
        assert "Wrong arguments" in await agent.use(
            "home_call_service", domain="weather", service="../lock/open"
        )
    assert len(house.calls) == 3


async def test_a_snapshot_is_shown_to_the_model_saved_and_sent(tmp_path, house):
    async with at_home(tmp_path, house) as agent:
        agent.model.script = lambda request, usual=agent.model.script: (
            "seen" if len(request.messages) > 2 else usual(request)
        )
        await agent.use("home_camera", entity_id="camera.door")
        [finished], [shown] = await agent.events(ev.ToolFinished), await agent.events(ev.Attached)
        assert await saved(agent, finished.result.content) == picture("JPEG")
        assert shown.medium and finished.result.untrusted
        assert [file.mime for reply in await agent.events(ev.Reply) for file in reply.files] == ["image/jpeg"]


async def test_a_refused_token_and_a_dead_server_are_named(tmp_path):
    with HomeAssistant() as house:
        agent = at_home(tmp_path, house, token="another-token-entirely")
        await agent.__aenter__()
        refused = await agent.use("home_states")
    dead = await agent.use("home_states")
    await agent.__aexit__()
    assert "refused the token" in refused and "The request failed" in dead
