"""What `use_skill` does."""

import difflib
import re
from collections.abc import Mapping, Sequence

from hydrant.agent.calls import MAX_RESULT_CHARACTERS
from hydrant.agent.catalogue import Skill, Source, mentioned, skills_in
from hydrant.agent.context import Call, Wait
from hydrant.domain.errors import BackendError, HydrantError, ToolError
from hydrant.domain.inbox import Message
from hydrant.domain.sessions import agent_of
from hydrant.features.skills import needs, placing, providing, stored
from hydrant.features.skills.format import FILE_NAME, Document, as_name, document_of, required
from hydrant.sandbox import workspace

_NAMED = 30
_BODY_CHARACTERS = MAX_RESULT_CHARACTERS - 4000
_INLINE_COMMAND = re.compile(r"(?:^|\s)!`[^`\n]+`|^```!", re.MULTILINE)


async def load(sources: Sequence[Source], call: Call, name: str, arguments: str) -> str | Wait:
    name = as_name(name).lstrip("$/")
    backend, agent = call.services.backend, agent_of(call.session)
    own = stored.source(backend.blobs, agent, await stored.read(backend.table, agent))
    skills = skills_in([own, *sources])
    files, document = await read(skills, name)
    if document.manual and not _is_asked_for(name, call.request):
        raise ToolError(f"Only a person can start {name}, by writing ${name} in their message.")
    folder, body = placing.folder_of(name), placing.filled(document, name, arguments)
    needed = needs.of(name, document, files)
    notes = list(needed.notes)
    if _INLINE_COMMAND.search(body):
        notes.append("Commands marked with ! have not run. Run those that you need with shell.")
    cut = len(body) > _BODY_CHARACTERS
    if cut:
        body = f"{body[:_BODY_CHARACTERS]}\n[The rest is in {folder}/{FILE_NAME}.]"
    others, is_copied = skills.keys() & required(document), cut or needed or len(files) > 1
    if (others or is_copied) and not call.request.dry_run:
        saved = await workspace.open_files(call)
        if not call.state:  # or else an installer is at work among them
            for other in others:
                await placing.lay_out(saved, other, (await read(skills, other))[0])
            if is_copied:
                await placing.lay_out(saved, name, files)
        if needed:
            if isinstance(news := await providing.provide(call, needed, saved), Wait):
                return news
            notes += news
        if is_copied:
            names = sorted(files)
            listed = ", ".join(names[:_NAMED]) + (" and more" if len(names) > _NAMED else "")
            notes.append(f"Its files are in {folder}, where its relative paths start: {listed}.")
    return "\n\n".join([body, *(f"[{note}]" for note in notes)])


async def read(skills: Mapping[str, Skill], name: str) -> tuple[Mapping[str, bytes], Document]:
    if name not in skills:
        offered = [each.name for each in skills.values() if not each.manual]
        near = difflib.get_close_matches(name[:80], offered, _NAMED, cutoff=0)
        raise ToolError(f"There is no skill {name[:80]!r}. Some that there are: {', '.join(near)}.")
    try:
        files = await skills[name].content.read()
        return files, document_of(files, name)
    except BackendError:
        raise
    except HydrantError as error:
        raise ToolError(f"The skill {name} cannot be loaded. {error}") from None


def _is_asked_for(name: str, request: Message) -> bool:
    """A model may have written a sub-agent's task or a schedule's prompt."""
    return not request.origin and not request.errand and name in mentioned(request.text)
