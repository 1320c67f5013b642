"""States, service calls and camera snapshots, through Home Assistant's REST API."""

from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

from hydrant.plugin import (
    Call,
    Effect,
    Intent,
    Manifest,
    Output,
    Registry,
    Secret,
    Settings,
    Tool,
    ToolError,
    Url,
    keep_picture,
    request,
)

_MOST_LISTED = 200
_ADVICE = {
    401: "It refused the token, which the owner must renew.",
    404: "It has no such entity. Look the name up with home_states.",
}

# These go into a path, so nothing else may pass.
Word = Annotated[str, Meta(pattern=r"^[a-z0-9_]{1,100}$(?!\n)")]
Entity = Annotated[str, Meta(pattern=r"^[a-z0-9_]{1,64}\.[a-z0-9_]{1,190}$(?!\n)")]
T = TypeVar("T")


class HomeSettings(Settings, frozen=True):
    url: Url
    token: Secret
    members: bool = False  # whether they too may look at states and cameras
    # The domains whose services are approved as any other outside call. The rest ask every time.
    routine: tuple[str, ...] = ()


MANIFEST = Manifest(
    name="home_assistant",
    version="1.0.0",
    interface=1,
    summary="Reads and controls a Home Assistant.",
    settings=HomeSettings,
)


class _State(msgspec.Struct):
    entity_id: str
    state: str
    attributes: dict[str, Any] = {}
    last_changed: str = ""

    def __str__(self) -> str:
        name, unit = (self.attributes.get(key, "") for key in ("friendly_name", "unit_of_measurement"))
        return f"{self.entity_id}{f' ({name})' if name else ''}: {self.state} {unit}".rstrip()


class _Response(msgspec.Struct):
    changed_states: list[_State]
    service_response: Any


class _Home:
    def __init__(self, settings: HomeSettings) -> None:
        self._settings = settings

    async def home_states(self, call: Call, search: str = "") -> str:
        """List the smart home's lights, sensors, switches, cameras and other devices with their states.
        search keeps those whose id or name has all of its words."""
        states = map(str, _read(await self._ask(call, "states"), list[_State]))
        lines = sorted(line for line in states if all(w in line.lower() for w in search.lower().split()))
        more = [f"And {len(lines) - _MOST_LISTED} more. Narrow the search."] * (len(lines) > _MOST_LISTED)
        return "\n".join([*lines[:_MOST_LISTED], *more]) or "No entity matches."

    async def home_state(self, call: Call, entity_id: Entity) -> str:
        """Get one smart home device's state with all its attributes."""
        state = _read(await self._ask(call, f"states/{entity_id}"), _State)
        # A camera's attributes hold a token that opens its picture to anybody.
        state.attributes = {
            name: value
            for name, value in state.attributes.items()
            if name != "access_token" and "token=" not in str(value)
        }
        return msgspec.json.encode(state).decode()

    async def home_call_service(
        self,
        call: Call,
        domain: Word,
        service: Word,
        data: dict[str, Any] | None = None,
        return_response: bool = False,
    ) -> str:
        """Control the smart home through Home Assistant: turn on or off, set, open, lock.
        Such as light, turn_on, {"entity_id": "light.hall"}. return_response gets a service's data."""
        path = f"services/{domain}/{service}"
        if return_response:
            body = await self._ask(call, f"{path}?return_response", data or {})
            return msgspec.json.encode(_read(body, _Response).service_response).decode()
        changed = _read(await self._ask(call, path, data or {}), list[_State])
        return "\n".join(["Done. Changed meanwhile:", *map(str, changed)]) if changed else _UNCHANGED

    async def home_camera(self, call: Call, entity_id: Entity, send: bool = True) -> Output:
        """Take a snapshot with a home camera and look at it. send also gives it to the user."""
        if not entity_id.startswith("camera."):
            raise ToolError("That is no camera. Find one with home_states.")
        data = await self._ask(call, f"camera_proxy/{entity_id}")
        return Output(await keep_picture(call, "snapshots", data, send=send), (data,))

    def assess(self, domain: str, service: str, **_: object) -> Intent:
        scope = f"tool:home_call_service.{domain}.{service}"
        return Intent(Effect.OUTSIDE, (scope,), always_asks=domain not in self._settings.routine)

    async def _ask(self, call: Call, path: str, data: object = None) -> bytes:
        token = await call.services.references.resolve(self._settings.token)
        url = f"{self._settings.url.rstrip('/')}/api/{path}"
        answer = await request(url, headers={"authorization": f"Bearer {token}"}, json=data)
        if answer.status not in (200, 201):
            advice = _ADVICE.get(answer.status) or answer.body.decode(errors="replace")
            raise ToolError(f"Home Assistant answered {answer.status}. {advice}")
        return answer.body


_UNCHANGED = "The call was accepted, and no state has changed yet. An unknown entity gives the same answer."


def _read(body: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=kind)
    except msgspec.DecodeError as error:
        raise ToolError(f"That answer is not Home Assistant's: {error}. The owner must check url.") from None


def register(registry: Registry, settings: HomeSettings) -> None:
    home, private = _Home(settings), not settings.members
    for looking in (home.home_states, home.home_state):
        registry.add_tool(Tool(looking, Effect.READS, private, repeatable=True, parallel=True))
    registry.add_tool(Tool(home.home_camera, Effect.WORKSPACE, private))
    registry.add_tool(Tool(home.home_call_service, Effect.OUTSIDE, owners_only=True, assess=home.assess))
