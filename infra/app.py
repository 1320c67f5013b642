"""What `cdk deploy` runs.

Context: `-c layer=host` builds the layer for this machine, which is what an emulator needs;
`-c config=PATH` names another file than the hydrant.yaml beside cdk.json; `-c nag=true` adds cdk-nag.
"""

import importlib.util
import sys
from pathlib import Path


def synthesise() -> None:
    from aws_cdk import App, Validations

    from hydrant.backends.aws.task_limits import check_for_aws, own_images
    from hydrant.config.allowlist import FILE_NAME, read_allowlist
    from hydrant.config.discovery import home
    from hydrant.config.reader import read_config
    from hydrant.config.schema import Config
    from infra.stack import HydrantStack
    from layers import build

    app = App()
    context = app.node.try_get_context
    path = Path(context("config") or "hydrant.yaml")
    config = read_config(path).config if context("config") or path.exists() else Config()
    check_for_aws(config)
    archive = build.build(build.HOST if context("layer") == "host" else build.LAMBDA)
    HydrantStack(app, config, read_allowlist(home() / FILE_NAME), archive, own_images(config))
    if context("nag"):
        from cdk_nag import AwsSolutionsChecks

        Validations.of(app).add_plugins(AwsSolutionsChecks(app))
    app.synth()


def main() -> None:
    if not all(map(importlib.util.find_spec, ("aws_cdk", "hydrant", "uv"))):
        sys.exit(f'{sys.executable} lacks what a deploy needs. Run: pip install ".[deploy]"')

    from hydrant.domain.errors import HydrantError

    try:
        synthesise()
    except HydrantError as error:
        sys.exit(f"Nothing was deployed. {error}")


if __name__ == "__main__":
    main()
