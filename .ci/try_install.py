"""Use an installed `twmonitor` away from the checkout: the starter project, the demo, a page and its static files."""

import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urljoin

import requests


def browse(link):
    with requests.Session() as browser:
        browser.get(link, timeout=30).raise_for_status()
        page = browser.post(link, {"csrfmiddlewaretoken": browser.cookies["twmonitor_csrf"]}, timeout=30)
        page.raise_for_status()
        assert "/sign-out/" in page.text, "The link did not sign in."
        assets = set(re.findall(r'"(/static/[^"#]+)', page.text))
        assert assets, "The page names no static file."
        for asset in assets:
            browser.get(urljoin(link, asset), timeout=30).raise_for_status()
    print(f"The demo served a signed-in page and {len(assets)} static files.")


command = Path(sys.argv[1]).absolute()
with TemporaryDirectory() as folder:
    environment = {"PATH": os.environ["PATH"], "HOME": folder}
    for arguments in (["--version"], ["init", "project"], ["validate", "project"]):
        subprocess.run([command, *arguments], cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
    up = [command, "up", "--demo", "--port", "0", "--slots", "1"]
    with subprocess.Popen(up, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as demo:
        try:
            browse(next(line.strip() for line in demo.stdout if "/sign-in/" in line))
        finally:
            demo.terminate()
sys.exit(demo.returncode)
