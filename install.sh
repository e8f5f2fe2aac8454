#!/bin/sh
# Installs hermes-planner into the Python environment of the `hermes` on PATH, however that was installed.
#
#   ./install.sh [SOURCE]    SOURCE is a checkout, a wheel or git+URL. The default is the folder of this script.
set -eu

fail() { echo "install.sh: $*" >&2; exit 2; }
here=$(cd "$(dirname "$0")" && pwd)
source=${1:-$here}
case $source in
    git+*) ;;
    # An installer would look a bare name up in its index, and install whatever has that name there.
    *) [ -e "$source" ] || fail "there is no $source; give a checkout, a wheel or git+URL, or nothing for this checkout"
       source=$(readlink -f -- "$source") ;;
esac
home=${HERMES_HOME:-$HOME/.hermes}
in_docker="docker compose -f $here/docker/compose.yaml up -d --build"

launcher=$(command -v hermes) || fail "no \`hermes\` is on PATH; install Hermes first, or for its Docker image run: $in_docker"
real=$(readlink -f "$launcher")

# The launcher lies beside its Python, or names it, or is a wrapper that names another launcher.
candidates() {
    head -c 4000 "$real" | grep -aoE "/[^\"'!=]*/bin/(python[0-9.]*|hermes)" | sed 's|/hermes$|/python|'
    echo "$(dirname "$real")/python"
    echo "$home/hermes-agent/venv/bin/python"
}
python=$(candidates | while IFS= read -r one; do
    if [ -x "$one" ] && "$one" -I -c 'import hermes_constants' 2>/dev/null; then echo "$one"; break; fi
done)

# A shared MCP proxy runs on with the old code, which needs files that may just have gone.
restart_proxies() {
    for one in "$home" "$home"/profiles/*; do
        [ ! -e "$one/plugin-data/planner/proxy.json" ] || HERMES_HOME=$one "$@" mcp serve --detach || true
    done
}

if [ -z "$python" ]; then
    # Later releases run a bare Python, and install a plugin's dependencies themselves.
    case $source in
        git+*) url=${source#git+} ;;
        *) [ -d "$source/.git" ] || fail "this Hermes takes plugins only from git; give a clone or git+URL"
           url=file://$(cd "$source" && pwd) ;;
    esac
    # Hermes refuses to install a plugin twice. An update pulls from where it first came.
    if [ -d "$home/plugins/planner" ]; then hermes plugins update planner; else hermes plugins install "$url" --enable; fi
    restart_proxies hermes planner
    echo "Installed. Now run: hermes planner setup"
    exit
fi

bin=$(dirname "$python")
packages=$("$python" -I -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
[ -w "$packages" ] || fail "$packages is read-only; run this as its owner, or for Hermes's Docker image run on the host: $in_docker"
uv=$(command -v uv || ls "$home/bin/uv" "$HOME/.local/bin/uv" "$HOME/.cargo/bin/uv" 2>/dev/null | head -n 1)

echo "Installing into $python"
if "$python" -I -m pip --version >/dev/null 2>&1; then
    pip() { "$python" -I -m pip --disable-pip-version-check install -q "$@"; }
elif [ -n "$uv" ]; then
    pip() { "$uv" pip install -q --compile-bytecode --python "$python" "$@"; }
else
    # Python carries a pip of its own, which can run without being installed.
    wheel=$("$python" -I -c 'import ensurepip, pathlib; print(*pathlib.Path(ensurepip.__file__).parent.glob("_bundled/pip-*.whl"))' 2>/dev/null) || wheel=
    [ -n "$wheel" ] || fail "$python has no pip, and there is no uv; install uv, and run this again"
    pip() { "$python" -I "$wheel/pip" --disable-pip-version-check install -q "$@"; }
fi
pip "$source"
# An installer skips a package of the same version, though its code may be newer.
pip --force-reinstall --no-deps "$source"
restart_proxies "$bin/hermes-planner"

command=hermes-planner
if [ "$(readlink -f "$(command -v hermes-planner || echo /nonexistent)")" != "$(readlink -f "$bin/hermes-planner")" ]; then
    ln -s "$bin/hermes-planner" "$(dirname "$launcher")/hermes-planner" 2>/dev/null || command=$bin/hermes-planner
fi
echo "Installed. Now run: $command setup"
