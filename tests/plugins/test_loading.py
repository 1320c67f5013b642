import json
import py_compile
import re
import subprocess
import sys
import zipfile

import pytest
import yaml
from uv import find_uv_bin

from hydrant.config import discovery
from hydrant.config.reader import read_config
from hydrant.domain.errors import ConfigError
from hydrant.wiring import plugins
from hydrant.wiring.local import Local
from layers import build
from layers.plugin_bundle import bundle
from tests.support.environment import ROOT
from tests.support.model_server import Calls, ModelServer
from tests.support.offline import offline_env
from tests.support.terminal import Shell

GOOD = """
from hydrant.plugin import *

class Own(Settings):
    token: Secret
    pin: str = ""
    retries: Positive = 1

MANIFEST = Manifest(name="own", version="1", interface=1, settings=Own)

def register(registry, settings):
    pass
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / "hydrant.yaml"


def started(folder, code=GOOD, settings="own: {token: 'env:OWN'}"):
    file = write(folder, {"plugins/own.py": code, "hydrant.yaml": f"plugins:\n  {settings}\n"})
    return Local(folder, read_config(file)).runtime


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The example of the manual, built and installed as its own package."""
    folder = tmp_path_factory.mktemp("example")
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.DOTALL))
    write(folder, {"project/house_rules.py": blocks["python"], "project/pyproject.toml": blocks["toml"]})
    options = ["--quiet", f"--python={sys.executable}", f"--target={folder / 'site'}"]
    install = [find_uv_bin(), "pip", "install", *options, folder / "project"]
    subprocess.run(install, env=offline_env(folder), check=True)
    return folder / "site", yaml.safe_load(blocks["yaml"])


@pytest.mark.xdist_group("example")
def test_the_manuals_example_works_as_an_installed_package(tmp_path, example):
    def script(request):
        if request.results:
            return f"{request.results[0]} words"
        if "password" in request.last_user:
            return "It is Swordfish."
        return Calls(("use_tool", {"name": "count_words", "arguments": {"text": "one two three"}}))

    (site, config), shell = example, Shell(tmp_path)
    shell.env["PYTHONPATH"] += f":{site}"
    with ModelServer(script) as model:
        shell.configure(model, **config)
        assert shell("run", "count").stdout == "3 words\n"
        assert "Our motto: Measure twice." in model.requests[0].last_user
        blocked = shell("run", "the password?")
        assert "blocked by the plug-in house_rules: it has a banned word" in blocked.stderr
        assert blocked.returncode and "Swordfish" not in blocked.stdout + blocked.stderr
    assert shell("run", "/motto").stdout == "Measure twice.\n"
    assert shell("plugins").stdout.splitlines()[:5] == [
        "house_rules 1.0.0: on (the package house-rules)",
        "  tools: count_words",
        "  commands: /motto",
        "  hooks: before_agent_start, message_sending",
        "home_assistant: off (shipped)",
    ]


@pytest.mark.xdist_group("example")
def test_only_enabled_plug_ins_enter_the_layer_with_their_requirements(tmp_path, monkeypatch, example):
    monkeypatch.syspath_prepend(example[0])
    for name, value in offline_env(tmp_path).items():
        monkeypatch.setenv(name, value)
    needy = GOOD.replace("interface=1", 'interface=1, requirements=("idna", "sniffio", "hydrant>=0.1")')
    files = {"plugins/own/__init__.py": f"from . import part\n{needy}", "plugins/own/part.py": ""}
    config = {"plugins": example[1]["plugins"] | {"own": {"token": "env:OWN"}}}
    files |= {"plugins/off.py": "1 / 0", "pins.txt": "sniffio==1.3.1\n", "hydrant.yaml": json.dumps(config)}
    enabled = plugins.enabled(read_config(write(tmp_path, files)))
    layer = build.build(build.HOST, tmp_path / "cache", tmp_path / "pins.txt", bundle(enabled))
    with zipfile.ZipFile(layer) as archive:
        names = [name.removeprefix("python/") for name in archive.namelist()]
    assert len(names) == len(set(names)) and "hydrant_plugins/off.py" not in names
    wanted = {"hydrant_plugins/own/part.py", "house_rules-1.0.0.dist-info/entry_points.txt"}
    assert wanted | {"house_rules.py", "idna/__init__.py"} <= set(names)


def test_settings_are_typed_and_a_secret_stays_a_reference(tmp_path):
    settings = "plugins:\n  own:\n    token: ${OWN}\n    pin: 007\n    retries: env:TRIES\n"
    file = write(tmp_path, {"plugins/own.py": GOOD, "hydrant.yaml": settings, ".env": "OWN=abc\nTRIES=3"})
    [plugin] = plugins.enabled(read_config(file))
    assert (plugin.settings.token, plugin.settings.pin, plugin.settings.retries) == ("env:OWN", "007", 3)


@pytest.mark.parametrize(
    ("change", "settings", "told"),
    [
        (None, "own: {token: x, retires: 2}", "plugins.own.retires: unknown key. Did you mean retries?"),
        (None, "own:", "plugins.own: needs token"),
        (None, "own: false", "line 2: plugins.own: expected `key: value` pairs"),
        (None, "owm: {}", "owm is not installed.*there: home_assistant, images, own, wallet"),
        (None, "wallet: {chain_id: 1}", "needs an rpc_url"),
        (None, "wallet: {max_transfer: -5}", "max_transfer: expected a number of coins"),
        (None, "wallet: {mnemonic: abandon abandon}", "keep the words out of this file"),
        (("interface=1", "interface=2"), None, "written for interface 2"),
        (
            ("interface=1", "interface=1, requirements=('no-such-thing>1',)"),
            None,
            'install "no-such-thing>1"',
        ),
        (('name="own"', 'name="other"'), None, "calls it 'other'"),
        (("MANIFEST", "manifest"), None, "It needs `MANIFEST"),
        (("pass", "pass pass"), None, r"SyntaxError.*own\.py, line 12"),
        (("pass", "1 / 0"), None, r"ZeroDivisionError.*own\.py, line 12"),
        (("pass", "registry.add_tool(Tool(register, Effect.READS))"), None, "must be an `async def`"),
        (
            ("pass", "async def f(x): 0\n    registry.add_tool(Tool(f, 'reads'))"),
            None,
            "'x' of the tool f needs",
        ),
        (("pass", "registry.add_command(ChatCommand('My-Own', '', 'Do', print))"), None, "small letters"),
        (("pass", "raise SystemExit"), None, "SystemExit"),
        (("pass", "registry.add_tool(registry.tools['shell'])"), None, "register the tool 'shell'"),
    ],
)
def test_a_broken_plug_in_stops_the_start_and_is_named(tmp_path, change, settings, told):
    with pytest.raises(ConfigError, match=told):
        started(tmp_path, GOOD.replace(*change) if change else GOOD, settings or "own: {token: x}")


def test_a_plug_in_that_is_off_is_never_run(tmp_path):
    runtime = started(tmp_path, "1 / 0", "home_assistant: {url: 'http://127.0.0.1:9', token: x}")
    assert "home_states" in runtime.registry.tools and "send" not in runtime.registry.tools


def test_a_file_cannot_stand_in_for_another_plug_in_or_hide_behind_a_link(tmp_path):
    write(tmp_path, {"plugins/wallet.py": "1 / 0", "elsewhere.py": GOOD})
    (tmp_path / "plugins/linked.py").symlink_to(tmp_path / "elsewhere.py")
    for settings, told in [("wallet:", "Several plug-ins are called wallet"), ("linked:", "is a link")]:
        with pytest.raises(ConfigError, match=told):
            started(tmp_path, settings=settings)


def test_trust_covers_the_source_and_bytecode_is_not_used(tmp_path, monkeypatch):
    project, part = tmp_path / "project", tmp_path / "project/plugins/own/part.py"
    files = {"plugins/own/__init__.py": f"from . import part\n{GOOD}", "plugins/own/part.py": "1 / 0"}
    file = write(project, files | {"hydrant.yaml": "plugins: {own: {token: x}}"})
    py_compile.compile(part, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
    part.write_text("")
    monkeypatch.setenv("HYDRANT_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(project)
    monkeypatch.delitem(sys.modules, "hydrant_plugin_own.part", raising=False)
    assert not discovery.discover(None, lambda _: False).config.plugins
    discovery.trust(file)
    for _ in range(2):
        assert len(plugins.enabled(discovery.discover(None, lambda _: False))) == 1
    part.write_text("print('new')")
    assert not discovery.discover(None, lambda _: False).config.plugins
