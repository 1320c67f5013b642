"""The `use_skill` tool."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256

from hydrant.agent.calls import MAX_RESULT_CHARACTERS
from hydrant.agent.catalogue import Skill, Source, skills_in
from hydrant.agent.context import Call
from hydrant.domain.errors import BackendError, HydrantError, ToolError
from hydrant.domain.sessions import agent_of
from hydrant.features.skills import stored
from hydrant.features.skills.format import FILE_NAME, Document, as_name, parse, required
from hydrant.sandbox import workspace

_NAMED = 30
_BODY_CHARACTERS = MAX_RESULT_CHARACTERS - 4000


@dataclass(frozen=True)
class Shelf:
    sources: Sequence[Source]

    async def use_skill(self, call: Call, name: str) -> str:
        """Load a skill's instructions and scripts."""
        name = as_name(name)
        backend, agent = call.services.backend, agent_of(call.session)
        own = stored.source(backend.blobs, agent, await stored.read(backend.table, agent))
        skills = skills_in([own, *self.sources])
        files, document = await self._load(skills, name)
        folder = f"/workspace/.skills/{name}"
        body = document.body.replace("{baseDir}", folder).replace("${CLAUDE_SKILL_DIR}", folder)
        cut = len(body) > _BODY_CHARACTERS
        if cut:
            body = f"{body[:_BODY_CHARACTERS]}\n[The rest is in {folder}/{FILE_NAME}.]"
        if call.request.dry_run:
            return body
        for other in skills.keys() & required(document):
            await _lay_out(call, other, (await self._load(skills, other))[0])
        if not cut and len(files) == 1:
            return body
        await _lay_out(call, name, files)
        names = sorted(files)
        listed = ", ".join(names[:_NAMED]) + (" and more" if len(names) > _NAMED else "")
        return f"{body}\n\n[Its files are in {folder}: {listed}. Run a script through its interpreter.]"

    async def _load(self, skills: Mapping[str, Skill], name: str) -> tuple[Mapping[str, bytes], Document]:
        if name not in skills:
            near = difflib.get_close_matches(name[:80], skills, _NAMED, cutoff=0)
            raise ToolError(f"There is no skill {name[:80]!r}. Some that there are: {', '.join(near)}.")
        try:
            files = await skills[name].content.read()
            return files, parse(files[FILE_NAME], name)
        except BackendError:
            raise
        except HydrantError as error:
            raise ToolError(f"The skill {name} cannot be loaded. {error}") from None


async def _lay_out(call: Call, skill: str, wanted: Mapping[str, bytes]) -> None:
    """Make its folder hold these files and no others, whatever a command did to it. Equal files stay."""
    files, folder = await workspace.open_files(call), f".skills/{skill}"
    present = {each.path: each.digest for each in await files.list(folder, None) if each.kind != "folder"}
    paths = {f"{folder}/{name}": data for name, data in wanted.items()}
    if strays := present.keys() - paths.keys():
        await files.put_many(dict.fromkeys(strays))
    if stale := {path: data for path, data in paths.items() if present.get(path) != sha256(data).hexdigest()}:
        await files.put_many(stale)
