#!/bin/sh
# Installs what `make` needs and the machine lacks: install.sh python|postgres|browser|faketime|slow|peers
# Where it cannot, it prints the one line that does.
set -u

have() { command -v "$1" >/dev/null 2>&1; }

debian() {
    have apt-get || return 1
    if [ "$(id -u)" = 0 ]; then
        elevate=env
    elif have sudo && { sudo -n true 2>/dev/null || { [ -t 0 ] && sudo -v; }; }; then
        elevate=sudo
    else
        return 1
    fi
    echo "Installing $*"
    $elevate apt-get update -qq
    $elevate env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@" >/dev/null
}

conda_postgres() {
    # Postgres does not run as root, so root's copy must be where another user can reach it.
    prefix="$HOME/.local/share/pagebandit/postgres"
    [ "$(id -u)" = 0 ] && prefix=/opt/pagebandit/postgres
    for installer in micromamba mamba conda; do
        have $installer || continue
        echo "Installing Postgres from conda-forge into $prefix"
        $installer create -y -q -p "$prefix" --override-channels -c conda-forge postgresql && return
    done
    return 1
}

give_up() {
    if [ "$(uname)" = Darwin ]; then line="brew install $3"; else line="sudo apt-get install $2"; fi
    echo "$1 is missing. Install it with: $line" >&2
    return 1
}

has_postgres() {
    .venv/bin/python -c 'from pagebandit.store.postgres.binaries import find_binaries as f; f()' 2>/dev/null
}

has_browser() { have chromium || have chromium-browser || have google-chrome; }

case $1 in
python)
    "$2" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
        { debian python3 && "$2" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; } ||
        give_up "Python 3.11 or later (or name one: make PYTHON=python3.12)" python3 python@3.12 ||
        exit 1
    "$2" -m venv .venv >/dev/null 2>&1 || { debian python3-venv && "$2" -m venv .venv; } ||
        give_up "Python's venv module" python3-venv python@3.12
    ;;
postgres)
    has_postgres || { debian postgresql && has_postgres; } || { conda_postgres && has_postgres; } ||
        { have brew && brew install postgresql@17 && has_postgres; } ||
        give_up Postgres postgresql postgresql@17
    ;;
browser)
    has_browser || debian chromium || give_up "Chromium (its tests are skipped)" chromium chromium || true
    ;;
faketime)
    # The fault tests move Postgres's clock with it, and no other process's.
    [ "$(uname)" != Linux ] || ls /usr/lib/*/faketime/libfaketime.so.1 >/dev/null 2>&1 ||
        debian libfaketime || give_up "libfaketime (its tests are skipped)" libfaketime libfaketime || true
    ;;
slow)
    # Other browsers, and a WordPress. Without them, or without geckodriver, those tests skip.
    wanted="chromium-driver firefox-esr webkit2gtk-driver xvfb libnss3-tools caddy"
    wanted="$wanted wordpress wordpress-theme-twentytwentythree mariadb-server php-cli php-mysql"
    dpkg -s $wanted >/dev/null 2>&1 || debian --no-install-recommends $wanted || true
    ;;
peers)
    # What the tests of deploy/ run against. Without them, those tests skip.
    dpkg -s caddy pgbouncer prometheus systemd >/dev/null 2>&1 ||
        debian --no-install-recommends caddy pgbouncer prometheus systemd || true
    ;;
esac
