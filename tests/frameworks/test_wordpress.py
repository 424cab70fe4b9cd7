"""The WordPress recipe, on a private copy of Debian's WordPress."""

import getpass
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.browser.sites import shown, until, variant
from tests.proxies import listening, program
from tests.servers import eventually, free_port

pytestmark = pytest.mark.slow
DEBIAN = Path("/usr/share/wordpress")
CONFIG = """<?php
define('DB_HOST', 'localhost:{socket}'); define('DB_NAME', 'test');
define('DB_USER', 'test'); define('DB_PASSWORD', '');
define('WP_HOME', '{url}'); define('WP_SITEURL', '{url}');
define('WP_DEFAULT_THEME', 'twentytwentythree');
define('WP_HTTP_BLOCK_EXTERNAL', true); define('DISABLE_WP_CRON', true);
$table_prefix = 'wp_';
require_once ABSPATH . 'wp-settings.php';
"""
INSTALL = """define('WP_INSTALLING', true);
function wp_mail() {}
require 'wp-load.php'; require 'wp-admin/includes/upgrade.php';
wp_install('Shop', 'admin', 'admin@example.com', false);
update_option('show_avatars', 0);
"""


@pytest.fixture
def wordpress(tmp_path):
    """Its folder and its address."""
    php, database = program("php"), program("mariadbd")
    if not DEBIAN.exists():
        pytest.skip("needs wordpress")
    folder, socket, port = tmp_path / "site", tmp_path / "socket", free_port()
    url = f"http://127.0.0.1:{port}"
    subprocess.run(["cp", "-rL", DEBIAN, folder], check=False)  # some links lead to absent packages
    (folder / "wp-config.php").write_text(CONFIG.format(socket=socket, url=url))
    options = ["--no-defaults", f"--datadir={tmp_path}/data", f"--user={getpass.getuser()}"]
    subprocess.run([program("mariadb-install-db"), *options], check=True, capture_output=True)
    private = [f"--socket={socket}", "--skip-networking", "--skip-grant-tables"]
    with subprocess.Popen([database, *options, *private], stderr=subprocess.DEVNULL) as mariadb:
        try:
            eventually(socket.exists)
            subprocess.run([php, "-r", INSTALL], cwd=folder, check=True)
            with listening([php, "-S", f"127.0.0.1:{port}"], port, cwd=folder):
                yield folder, url
        finally:
            mariadb.terminate()
    shutil.rmtree(tmp_path)


def test_the_guide_s_plugin_runs_an_experiment_on_wordpress(sites, wordpress):
    (folder, url), guide = wordpress, Path(__file__).parents[2] / "docs/guides/going-live.md"
    (recipe,) = re.findall(r"```php\n(.*?)```", guide.read_text(), re.DOTALL)
    (folder / "wp-content/mu-plugins").mkdir()
    (folder / "wp-content/mu-plugins/pagebandit.php").write_text(
        recipe.replace("THE TAG", sites.tag())
    )
    title = ".wp-block-post-title a"
    name, page = sites.apply(variant(title, "Variant"), goals=[{"click": title}]), sites.browser()
    page.goto(url)
    shown(page)
    assert page.inner_text(title) == "Variant"
    page.click(title)
    until(page, lambda: "conversion" in sites.events(name))
    assert sites.counts(name) == (1, 1)
