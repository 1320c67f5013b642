# The runner is not in these images: a sandbox is given it at start, so it always matches the worker.
ARG PYTHON_IMAGE=public.ecr.aws/docker/library/python:3.13.7-slim-trixie

FROM ${PYTHON_IMAGE} AS base
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        ca-certificates curl gh git jq nodejs npm openssh-client procps ripgrep unzip \
    && rm -rf /var/lib/apt/lists/*
COPY requirements-full.txt /usr/local/share/requirements-full.txt
RUN python3 -m pip install --no-cache-dir --constraint /usr/local/share/requirements-full.txt \
        matplotlib mypy==2.5.0 pytest==9.2.0 ruff==0.17.8 uv==0.14.0
RUN useradd --uid 1000 --home-dir /workspace --no-create-home --shell /bin/bash sandbox \
    && install --directory --owner sandbox --group sandbox /workspace
# What a command installs for itself lands in the workspace.
ENV HOME=/workspace \
    LANG=C.UTF-8 \
    NPM_CONFIG_PREFIX=/workspace/.local \
    PATH=/workspace/.local/bin:/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin
USER sandbox
WORKDIR /workspace

FROM base AS full
ARG DEBIAN_FRONTEND=noninteractive
USER root
RUN export HOME=/root \
    && apt-get update \
    && apt-get install --yes --no-install-recommends \
        chromium libreoffice-calc libreoffice-impress libreoffice-writer pandoc poppler-utils \
        fontconfig fonts-crosextra-carlito fonts-dejavu-core fonts-droid-fallback fonts-liberation \
        fonts-noto-color-emoji \
    && rm -rf /var/lib/apt/lists/*
# Playwright drives Debian's Chromium, so it downloads no browser.
RUN export HOME=/root \
    && python3 -m pip install --no-cache-dir --requirement /usr/local/share/requirements-full.txt ziglang==0.17.0 \
    && ln --symbolic "$(python3 -c 'import ziglang; print(ziglang.__path__[0])')/zig" /usr/local/bin/zig \
    && zig version
USER sandbox
