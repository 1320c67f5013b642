"""The keys of hydrant.yaml."""

import re
from fnmatch import fnmatchcase
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from msgspec import Meta, structs

from hydrant.config import chains
from hydrant.config.compaction import CompactionConfig
from hydrant.config.embeddings import EmbeddingConfig
from hydrant.config.guarded import GuardedConfig, LoopName
from hydrant.config.heartbeat import Heartbeat
from hydrant.config.knowledge import KnowledgeConfig
from hydrant.config.mcp import McpServer, ServerName
from hydrant.config.memory import MemoryConfig
from hydrant.config.places import place_of
from hydrant.config.schedules import DeclaredJob, SchedulesConfig
from hydrant.config.sections import (
    Amount,
    Dollars,
    Header,
    Invalid,
    Name,
    Person,
    Positive,
    Secret,
    Section,
    Tier,
    Unread,
    Url,
    Variable,
)
from hydrant.config.sections import like as _like
from hydrant.config.triggers import Trigger
from hydrant.domain.errors import ConfigError, HydrantError
from hydrant.domain.inbox import Mode, TaskRole
from hydrant.domain.pipelines import Graph, Step
from hydrant.domain.sessions import DEFAULT_AGENT
from hydrant.domain.zones import zone_named


class Rates(Section, frozen=True):
    """US dollars per million tokens. Cached tokens cost the same as input unless stated."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None


class LongRates(Rates, frozen=True):
    above: Positive = 200_000  # a call with more input tokens pays these rates for all of its tokens


class Price(Rates, frozen=True):
    long: LongRates | None = None


class ModelConfig(Section, frozen=True):
    provider: Literal["anthropic", "openai", "openai-compatible", "google", "bedrock", "chatgpt"]
    model: Annotated[str, Meta(min_length=1)]
    base_url: Url | None = None
    api_key: Secret | None = None
    region: Name | None = None
    max_output_tokens: Positive | None = None
    context_window: Positive | None = None
    listed_window: Positive | None = None  # filled in from the price list, and too unsure to refuse by
    effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    price: Price | None = None
    headers: dict[Header, Secret] = {}
    reads: tuple[Literal["images", "pdf"], ...] | None = None
    start_seconds: Positive = 60  # that it has to begin an answer, while a stand-in waits
    auth_url: Url | None = None  # where a ChatGPT plan signs in
    fallback: tuple[Name, ...] = ()  # asked in this order when it fails

    @property
    def window(self) -> int | None:
        return self.context_window or self.listed_window

    def takes(self, mime: str) -> bool:
        """Few servers of the Chat Completions wire know PDFs."""
        usual = ("images",) if self.provider in ("openai-compatible", "google") else ("images", "pdf")
        return ("pdf" if mime == "application/pdf" else "images") in (
            usual if self.reads is None else self.reads
        )

    def __post_init__(self) -> None:
        if self.provider == "openai-compatible" and not self.base_url:
            raise Invalid("needs base_url, such as http://127.0.0.1:11434/v1")
        if self.provider == "chatgpt" and self.api_key:
            raise Invalid("a ChatGPT plan takes no key; run `hydrant login chatgpt`", "api_key")
        if self.provider != "chatgpt" and self.auth_url:
            raise Invalid("is only for the provider chatgpt", "auth_url")
        if self.context_window and (self.max_output_tokens or 0) >= self.context_window:
            raise Invalid("must be less than context_window", "max_output_tokens")


class Tiers(Section, frozen=True):
    primary: Name | None = None
    fast: Name | None = None
    daily: Name | None = None


class TelegramBot(Section, frozen=True, tag_field="platform", tag="telegram"):
    token: Secret
    webhook_secret: Secret | None = None
    api_url: Url = "https://api.telegram.org"
    agent: Name = DEFAULT_AGENT


class DiscordBot(Section, frozen=True, tag_field="platform", tag="discord"):
    application_id: Annotated[str, _like(r"\d+", "the application's numeric id")]
    public_key: Annotated[str, _like(r"[0-9A-Fa-f]{64}", "64 hex digits")]
    token: Secret
    api_url: Url = "https://discord.com/api/v10"
    agent: Name = DEFAULT_AGENT


class Deny(Section, frozen=True):
    commands: tuple[Annotated[str, Meta(min_length=1)], ...] = ()
    paths: tuple[Annotated[str, Meta(min_length=1)], ...] = ()


class Permissions(Section, frozen=True):
    mode: Mode = "default"
    deny: Deny = Deny()
    approval_seconds: Annotated[int, Meta(gt=0, le=7 * 86_400)] = 1800


Processors = Annotated[float, Meta(ge=0.25, le=64)]
Memory = Annotated[float, Meta(ge=0.25, le=120)]  # gigabytes, as is the disk
Disk = Annotated[int, Meta(gt=0, le=200)]
Processes = Annotated[int, Meta(ge=64, le=100_000)]
Image = Annotated[str, _like(r"[a-z0-9][A-Za-z0-9_./:@-]{0,254}", "base, full or the name of an image")]
Network = Literal["internet", "none", "host"]


class AgentSandbox(Section, frozen=True):
    """What an agent sets differently from the `sandbox` section."""

    command_seconds: Positive | None = None
    idle_seconds: Positive | None = None
    cpu: Processors | None = None
    memory: Memory | None = None
    disk: Disk | None = None
    processes: Processes | None = None
    image: Image | None = None
    network: Network | None = None


PROJECT_MOUNT = "project"
# No wildcard, variable or dots in a prefix, as it enters an IAM policy.
S3_PREFIX = r"s3://[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/(?!\.\.?(/|$))[\w!'()=+,@ .-]+)*/?"


class MountConfig(Section, frozen=True):
    source: Annotated[str, _like(rf"~?/[^\x00-\x1f]*|{S3_PREFIX}", "/PATH, ~/PATH or s3://BUCKET/PREFIX")]
    write: bool = False


class StepConfig(Section, frozen=True):
    name: str
    task: str
    depends_on: tuple[str, ...] = ()
    role: TaskRole | None = None
    model: Name | None = None


class PipelineConfig(Section, frozen=True):
    steps: tuple[StepConfig, ...]
    inputs: tuple[str, ...] = ()
    description: str = ""

    def __post_init__(self) -> None:
        try:
            Graph(self.as_steps(), self.inputs)
        except HydrantError as error:
            raise Invalid(str(error)) from None

    def as_steps(self) -> tuple[Step, ...]:
        return tuple(Step(**structs.asdict(step)) for step in self.steps)


MAX_PERSONA = 8000  # characters
ToolPattern = Annotated[str, _like(r"[A-Za-z0-9_.*-]{1,64}", "a tool's name, in which * stands for anything")]


class ToolLists(Section, frozen=True):
    allow: tuple[ToolPattern, ...] | None = None  # None: all
    deny: tuple[ToolPattern, ...] = ()

    @property
    def are_limited(self) -> bool:
        return self.allow is not None or bool(self.deny)

    def allows(self, tool: str) -> bool:
        listed = self.allow is None or any(fnmatchcase(tool, each) for each in self.allow)
        return listed and not any(fnmatchcase(tool, each) for each in self.deny)


class AgentConfig(Section, frozen=True):
    persona: Annotated[str, Meta(max_length=MAX_PERSONA)] = ""  # or the text of its SOUL.md
    tiers: Tiers = Tiers()
    fallback: tuple[Name, ...] | None = None  # in place of what its models name
    tools: ToolLists = ToolLists()
    sandbox: AgentSandbox = AgentSandbox()
    mode: Mode | None = None
    loop: LoopName = "plain"
    guarded: GuardedConfig | None = None  # in place of the `guarded` section
    secrets: dict[Variable, Secret] = {}  # what its commands may be given, by variable name
    mounts: dict[Name, MountConfig] = {}
    mcp: dict[ServerName, McpServer] = {}
    pipelines: dict[Name, PipelineConfig] = {}
    heartbeat: Heartbeat | None = None


class Limits(Section, frozen=True):
    steps: Positive = 50
    messages_per_minute: Positive = 120  # per person
    turn_seconds: Positive = 1800
    fallback_seconds: Positive = 300  # for which a model that failed is passed over
    subagent_seconds: Annotated[int, Meta(gt=0, le=86_400)] = 3600
    subagent_depth: Annotated[int, Meta(ge=0, le=5)] = 1
    subagent_width: Annotated[int, Meta(gt=0, le=200)] = 100  # from one message of a model
    subagent_total: Annotated[int, Meta(gt=0, le=2000)] = 200  # for one request, on all levels


class Roles(Section, frozen=True):
    """The tier that each kind of sub-agent's task goes to."""

    reading: Tier = "fast"
    writing: Tier = "primary"
    review: Tier = "primary"
    advice: Tier = "primary"
    debug: Tier = "primary"
    general: Tier = "daily"


class Budgets(Section, frozen=True):
    turn: Amount = "$5"
    person: Amount = "$20"  # per day
    day: Amount = "$30"
    month: Amount = "$200"


class Retention(Section, frozen=True):
    days: Annotated[int, Meta(gt=0, le=36_500)] | None = None  # None keeps everything
    memories: bool = False  # what was remembered on request expires too


class SandboxConfig(Section, frozen=True):
    command_seconds: Positive = 600
    idle_seconds: Positive = 600
    cpu: Processors | None = None
    memory: Memory = 2
    disk: Disk = 20
    processes: Processes = 1024
    image: Image = "base"
    network: Network = "internet"
    launcher: Literal["auto", "bubblewrap", "docker", "podman", "host"] = "auto"
    quota_mb: Annotated[int, Meta(gt=0, le=4000)] = 2000  # of a workspace; S3 takes 5 GB in one POST
    at_once: Positive = 16  # sandboxes on your machine
    total_cpu: Annotated[float, Meta(gt=0)] = 6  # of all sandboxes on AWS: a new account's quota


class CheckConfig(Section, frozen=True):
    gate: bool = True
    commands: dict[Name, Annotated[str, Meta(min_length=1)]] = {}  # by step; they replace what is detected


class SpeechEndpoint(Section, frozen=True):
    model: Annotated[str, Meta(min_length=1)]
    base_url: Url = "https://api.openai.com/v1"
    api_key: Secret | None = None


class Voice(SpeechEndpoint, frozen=True):
    voice: str = "alloy"
    when: Literal["spoken_to", "always"] = "spoken_to"


class MediaConfig(Section, frozen=True):
    max_megabytes: Annotated[int, Meta(gt=0, le=100)] = 20  # of one attachment
    transcription: SpeechEndpoint | None = None
    speech: Voice | None = None


class SearchSource(Section, frozen=True):
    provider: Literal["tavily", "exa", "brave", "searxng"]
    api_key: Secret | None = None
    url: Url | None = None

    def __post_init__(self) -> None:
        if self.provider == "brave" and not self.api_key:
            raise Invalid("needs api_key")
        if self.provider == "searxng" and not self.url:
            raise Invalid("needs url, such as http://127.0.0.1:8888/search")


class WebConfig(Section, frozen=True):
    enabled: bool = True
    private_hosts: tuple[
        Annotated[str, _like(r"([\w.-]+|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?", "HOST or HOST:PORT")], ...
    ] = ()
    max_megabytes: Annotated[int, Meta(gt=0, le=50)] = 20
    seconds: Annotated[int, Meta(gt=0, le=60)] = 30
    search: tuple[SearchSource, ...] = (SearchSource(provider="tavily"), SearchSource(provider="exa"))

    def __post_init__(self) -> None:
        if len(self.search) > 4:  # each may take `seconds`, within one step
            raise Invalid("can list at most four services", "search")


class AwsConfig(Section, frozen=True):
    """What `cdk deploy` reads. These values enter the template, so none of them can be a reference."""

    stack: Annotated[str, _like(r"[A-Za-z][A-Za-z0-9-]{0,31}", "up to 32 letters, digits and '-'")] = (
        "Hydrant"
    )
    workers: Annotated[int, Meta(ge=2, le=1000)] = 4
    worker_seconds: Annotated[int, Meta(ge=300, le=900)] = 900
    alarm_email: Annotated[str, _like(r"[^@\s:]+@[^@\s]+", "an e-mail address")] | None = None


class Config(Section, frozen=True):
    timezone: str = "UTC"
    models: dict[Name, ModelConfig] = {}
    tiers: Tiers = Tiers()
    bots: dict[Name, TelegramBot | DiscordBot] = {}
    owners: tuple[Person, ...] = ()
    permissions: Permissions = Permissions()
    agents: dict[Name, AgentConfig] = {}
    limits: Limits = Limits()
    roles: Roles = Roles()
    guarded: GuardedConfig = GuardedConfig()
    budgets: Budgets = Budgets()
    retention: Retention = Retention()
    compaction: CompactionConfig = CompactionConfig()
    sandbox: SandboxConfig = SandboxConfig()
    check: CheckConfig = CheckConfig()
    media: MediaConfig = MediaConfig()
    knowledge: KnowledgeConfig = KnowledgeConfig()
    embeddings: EmbeddingConfig | None = None
    memory: MemoryConfig = MemoryConfig()
    web: WebConfig = WebConfig()
    schedules: SchedulesConfig = SchedulesConfig()
    triggers: dict[Name, Trigger] = {}
    plugins: dict[Name, Unread] = {}
    aws: AwsConfig = AwsConfig()

    def __post_init__(self) -> None:
        self.check_tiers(self.tiers, "tiers")
        self.guarded.check(self.knows_model)
        chains.check({name: model.fallback for name, model in self.models.items()})
        for name in (name for name, agent in self.agents.items() if PROJECT_MOUNT in agent.mounts):
            raise Invalid(
                "that name is kept for a terminal's folder", "agents", name, "mounts", PROJECT_MOUNT
            )
        if len(self.models) > 1 and not self.tiers.primary:
            raise Invalid("there are several, so name the main one in tiers.primary", "models")

    @property
    def zone(self) -> ZoneInfo:
        return zone_named(self.timezone)

    @property
    def agent_names(self) -> list[str]:
        return [DEFAULT_AGENT, *sorted(self.agents.keys() - {DEFAULT_AGENT})]

    def agent(self, name: str) -> AgentConfig:
        return self.agents.get(name, AgentConfig())

    def for_agent(self, name: str) -> "Config":
        """With that agent's own tiers. `agent`, `mode_of` and `sandbox_of` give the rest of its own.

        An agent with a primary model of its own uses no other unless it names one. A model that has left
        the configuration gives way to the default.
        """
        named = {k: v for k, v in structs.asdict(self.agent(name).tiers).items() if v in self.models}
        tiers, models = structs.replace(Tiers() if "primary" in named else self.tiers, **named), self.models
        if (own := self.agent(name).fallback) is not None:
            own = tuple(each for each in dict.fromkeys(own) if each in models)
            models = {key: structs.replace(m, fallback=chains.after(key, own)) for key, m in models.items()}
        return structs.replace(self, tiers=tiers, models=models)

    def chain(self, model: ModelConfig) -> dict[str, ModelConfig]:
        """The model and those that stand in for it, by name, in the order in which they are asked."""
        names = [name for name, each in self.models.items() if each == model]
        # Two entries can be alike.
        name = next((name for name in names if self.models[name] is model), [*names, model.model][0])
        later = chains.following(model.fallback, {key: each.fallback for key, each in self.models.items()})
        return {name: model} | {each: self.models[each] for each in later}

    def check_tiers(self, tiers: Tiers, *path: str) -> None:
        for tier, name in structs.asdict(tiers).items():
            if name and name not in self.models:
                known = ", ".join(self.models) or "none"
                raise Invalid(f"{name!r} is not under models (there: {known})", *path, tier)

    def check_agents(self) -> None:
        """For the file alone: an agent that was made in a chat may outlive its model."""
        for name, agent in self.agents.items():
            self.check_tiers(agent.tiers, "agents", name, "tiers")
            (agent.guarded or self.guarded).check(self.knows_model, "agents", name)
            chains.check_known(agent.fallback or (), self.models, "agents", name, "fallback")
            for title, server in agent.mcp.items():
                server.check_file("agents", name, "mcp", title)
            for title, pipeline in agent.pipelines.items():
                for step in (step for step in pipeline.steps if step.model not in (None, *self.models)):
                    problem = f"the model {step.model!r} of step {step.name} is not under models"
                    raise Invalid(problem, "agents", name, "pipelines", title)
        for name, bot in self.bots.items():
            if bot.agent not in self.agent_names:
                raise Invalid(f"{bot.agent!r} is not under agents", "bots", name, "agent")

    @property
    def declared_jobs(self) -> dict[str, DeclaredJob]:
        beats = {name: agent.heartbeat for name, agent in self.agents.items() if agent.heartbeat}
        return self.schedules.jobs | {
            f"heartbeat.{a}": beat.job(a) for a, beat in beats.items() if beat.items
        }

    def check_jobs(self) -> None:
        """For the file alone, as reading times is too slow for a webhook."""
        jobs = {("schedules", "jobs", name): job for name, job in self.schedules.jobs.items()}
        jobs |= {
            ("agents", n, "heartbeat"): a.heartbeat.job(n) for n, a in self.agents.items() if a.heartbeat
        }
        for path, job in jobs.items():
            self.schedules.check(job, self.timezone, *path)
            self._check_errand(job, *path)
        for name, trigger in self.triggers.items():
            self._check_errand(trigger, "triggers", name)

    def _check_errand(self, errand: DeclaredJob | Trigger, *path: str) -> None:
        if errand.agent not in self.agent_names:
            raise Invalid(f"{errand.agent!r} is not under agents", *path, "agent")
        if errand.model and not self.knows_model(errand.model):
            raise Invalid(f"{errand.model!r} is neither a tier nor under models", *path, "model")
        try:
            place_of(errand.to, errand.agent, self.platforms_of(errand.agent))
        except HydrantError as error:
            raise Invalid(str(error).rstrip("."), *path, "to") from None

    def knows_model(self, name: str) -> bool:
        return name in (*self.models, *Tiers.__struct_fields__)

    def mode_of(self, agent: str) -> Mode:
        return self.agents.get(agent, AgentConfig()).mode or self.permissions.mode

    def sandbox_of(self, agent: str) -> SandboxConfig:
        own = structs.asdict(self.agents.get(agent, AgentConfig()).sandbox)
        return structs.replace(self.sandbox, **{key: own[key] for key in own if own[key] is not None})

    def platforms_of(self, agent: str) -> dict[str, str]:
        """That of each bot through which the agent may write, by the bot's name."""
        return {name: str(bot.__struct_config__.tag) for name, bot in self.bots.items() if bot.agent == agent}

    def is_owner(self, person: str) -> bool:
        return any(re.sub(r"\s", "", owner).lower() == person for owner in self.owners)

    def model(self, tier: Literal["primary", "fast", "daily"] = "primary") -> ModelConfig:
        return self.models[self.model_name(tier)]

    def model_name(self, tier: Literal["primary", "fast", "daily"] = "primary") -> str:
        name = getattr(self.tiers, tier) or self.tiers.primary or next(iter(self.models), None)
        if name is None:
            raise ConfigError(
                "No model is configured. Set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, "
                "or add one under `models` in hydrant.yaml."
            )
        return name


class PushedSkill(Section, frozen=True):
    name: str
    description: str
    blob: str
    manual: bool = False


class Published(Section, frozen=True):
    """The configuration as running code reads it. It holds references, never a resolved secret."""

    config: Config
    # Per Telegram bot, the SHA-256 of its webhook secret in hex, so that a webhook reads no secret.
    webhook_digests: dict[str, str] = {}
    private_commands: tuple[str, ...] = ()  # so that a webhook loads no plug-in
    owner_commands: tuple[str, ...] = ()
    choices: dict[str, tuple[str, ...]] = {}  # by command, to suggest while its text is typed
    skills: tuple[PushedSkill, ...] = ()  # the owner's, listed here so that a turn need not look for them
