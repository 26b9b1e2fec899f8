# One port, installed, with tmux and a Python for the driver. `conform` builds it when needed.
# Without it: docker build --build-arg PORT=py .
#
# What changes least comes first, so that ports share layers. No scenario, adapter or check is in
# the image: the driver and its instructions arrive on stdin.
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BASE_IMAGE} AS tools
# The cache folder that this image belongs to. `conform clean` goes by it.
ARG OWNER=
LABEL org.libtmux.conform.image="${OWNER}"
USER 0
ENTRYPOINT []
HEALTHCHECK NONE
RUN set -e; \
    if ! { python3 -c 'import ensurepip, tomllib' && command -v git; } >/dev/null 2>&1; then \
        echo 'conform: installing Python and git from Debian'; \
        apt-get update -qq; \
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
            ca-certificates git python3-venv; \
        rm -rf /var/lib/apt/lists/*; \
    fi; \
    # The same user and shell start-up as under bubblewrap. --mount may name a path in /root.
    sed -i '/^[^:]*:[^:]*:1000:/d' /etc/passwd /etc/group; \
    echo 'user:x:1000:1000:user:/home/user:/bin/sh' >>/etc/passwd; \
    echo 'user:x:1000:' >>/etc/group; \
    rm -f /etc/profile /etc/bash.bashrc /etc/inputrc /etc/tmux.conf; \
    # A container's home is a tmpfs with no owner, and runc gives it the mode of this folder.
    mkdir -p /home/user; \
    chmod 1777 /home/user; \
    chmod 755 /root

# `conform` writes the user's CA certificates to network/. A checkout has no such folder, and COPY
# wants at least one match, so a file that is always there goes with it.
# The user's mirrors come as a script in ftp_proxy, since Docker keeps that out of the image.
COPY harness/py.typed networ[k] /opt/conform/network/
RUN set -ea; \
    printf '%s\n' '[ ! -f /opt/conform/network/settings ] || . /opt/conform/network/settings' \
        'case "${ftp_proxy:-}" in conform:*) eval "${ftp_proxy#conform:}"; unset ftp_proxy ;; esac' \
        >/opt/conform/settings; \
    . /opt/conform/settings; \
    echo 'conform: installing the installer'; \
    python3 -m venv /opt/conform/installer; \
    /opt/conform/installer/bin/pip install --quiet --no-cache-dir --disable-pip-version-check \
        'filelock>=3.16' 'msgspec>=0.19' 'packaging>=24' 'pathspec>=0.12' 'pooch>=1.8' \
        'py-rattler==0.30.0' 'requests>=2.30' 'tomlkit>=0.13' 'uv>=0.9'; \
    printf '%s\n' '#!/bin/sh -a' 'cd /opt/conform' '. ./settings' \
        '[ ! -f archives/settings ] || . archives/settings' 'CONFORM_CACHE=/opt/conform' \
        'exec installer/bin/python -m harness.sandbox.docker_inside "$@"' >/opt/conform/install; \
    chmod 755 /opt/conform/install
COPY harness /opt/conform/harness
RUN /opt/conform/install tools

FROM tools AS toolchain
# The user's folder of archives, if any.
COPY harness/py.typed archive[s] /opt/conform/archives/
ARG ECOSYSTEM=
ARG TOOLCHAIN=
RUN /opt/conform/install toolchain "${ECOSYSTEM}" "${TOOLCHAIN}"

FROM toolchain AS port
ARG PORT=py
ARG VERSION=
COPY ports/${PORT} /opt/conform/port
RUN /opt/conform/install port "${VERSION}"
COPY harness/py.typed tmu[x] /opt/conform/tmux/
ARG TMUX_VERSION=
RUN /opt/conform/install tmux "${TMUX_VERSION}"
USER 1000:1000
