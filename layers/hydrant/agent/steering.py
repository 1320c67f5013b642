"""Which waiting messages join a turn instead of getting their own."""

from itertools import takewhile

from hydrant.agent.state import State
from hydrant.agent.turn import Turn
from hydrant.domain import events as ev
from hydrant.domain.inbox import Message

# Messages this close together are one thought, and worth asking the model again for.
BURST_SECONDS = 1.5

_JOINED = "Added to the request that I am working on."
_GOES_ON = "This goes on in the background. I will answer when it is done."


def joining(state: State, turn: Turn) -> list[Turn]:
    """Only the asker's own, sent on the same terms. Other people's wait for their turn."""
    asked = turn.request
    own = (each for each in state.queue.values() if each is not turn and not each.since)
    own = (each for each in own if each.request.person == asked.person)

    def can_join(waiting: Turn) -> bool:
        message = waiting.request
        terms = (message.rights, message.dry_run, message.stage)
        return message.steers and terms == (asked.rights, asked.dry_run, asked.stage)

    # None overtakes an earlier one that has to wait.
    return list(takewhile(can_join, own))


def stopped_with(state: State, turn: Turn) -> list[ev.Event]:
    """Ends the messages that would have joined a stopped turn, where its one notice will do for them too."""
    return [
        ev.TurnEnded(waiting.request.id, "stopped")
        for waiting in joining(state, turn)
        if waiting.received < state.stopped_at and not _needs_answer(waiting.request)
    ]


def gathering_until(state: State, turn: Turn) -> float:
    """Until when more parts of the request may come, as those of an album do."""
    return max(each.request.more_until for each in (turn, *joining(state, turn)))


def is_burst(state: State, turn: Turn) -> bool:
    """Whether the turn's first step should start over, with the messages that came right after its own."""
    newest = turn.messages[-1].sent_at
    return not turn.steps and any(
        each.request.sent_at - newest < BURST_SECONDS for each in joining(state, turn)
    )


def join(turn: Turn, waiting: Turn) -> list[ev.Event]:
    message = waiting.request
    events: list[ev.Event] = [ev.Steered(turn.request.id, message.id)]
    if _needs_answer(message):
        events.append(ev.Reply(_JOINED, message.reply_to, message.id, "finished"))
    return [*events, ev.TurnEnded(message.id, "finished")]


def making_way(state: State, turn: Turn) -> list[ev.Event]:
    """Sets a turn aside if it only waits for work that goes on elsewhere, and a person has written."""
    # A script's message may build on the answer to its last, so it keeps its place.
    pressing = (each.request.steers or (each.since and not each.open_calls) for each in state.queue.values())
    if turn is not state.current or not turn.yields or not any(pressing):
        return []
    name = turn.request.id
    interim = [ev.Reply(_GOES_ON, turn.request.reply_to, name, interim=True)]
    return [ev.SetAside(name), *(interim if state.previews.get(name) else ())]


def _needs_answer(message: Message) -> bool:
    """A caller that waits, or a placeholder in a chat, needs an answer of its own."""
    return message.reply_to is None or bool(message.reply_to.token)
