import json
import os
import socket
import subprocess
import sys

import pytest
from pavesearch_dashboard.launch import serve
from pavesearch_dashboard.library import find_studies, open_study

from pavesearch.errors import InputError
from tests.report.studies import write_study

# Only reads the settings: no server starts, and the look-ups are named, never called.
INSPECT = """
import json, sys
from streamlit import config, net_util
from pavesearch_dashboard import launch, navigation
launch.configure(8501)
options = ["server.address", "server.allowedHosts", "server.enableCORS", "browser.gatherUsageStats"]
look_ups = [net_util.get_internal_ip.__module__, net_util.get_external_ip.__module__]
heavy = sorted({"ray", "torch"} & set(sys.modules))
print(json.dumps([list(map(config.get_option, options)), look_ups, heavy]))
"""


def test_the_users_streamlit_settings_cannot_open_the_dashboard_up(tmp_path):
    (tmp_path / ".streamlit").mkdir()
    settings = '[server]\naddress = "0.0.0.0"\nenableCORS = false\n[browser]\ngatherUsageStats = true\n'
    (tmp_path / ".streamlit" / "config.toml").write_text(settings)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("STREAMLIT_")}
    printed = subprocess.check_output([sys.executable, "-c", INSPECT], cwd=tmp_path, env=environment)
    options, look_ups, heavy = json.loads(printed)
    assert options == ["127.0.0.1", ["127.0.0.1", "localhost"], True, False]
    assert look_ups == ["pavesearch_dashboard.launch"] * 2
    assert not heavy


def test_a_taken_port_or_a_file_for_a_root_is_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="another --port"):
        serve(tmp_path, taken.getsockname()[1])
    with pytest.raises(InputError, match="no port 70000"):
        serve(tmp_path, 70000)
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="not a folder"):
        serve(tmp_path / "file", 8501)


def test_studies_are_found_in_sub_folders_or_at_the_root_itself(tmp_path):
    for name in ("first", "group/second", ".hidden/third"):
        write_study(tmp_path / name, repeats=1, budget=2)
    assert list(find_studies(tmp_path)) == ["first", "group/second"]
    assert list(find_studies(tmp_path / "first")) == ["first"]
    assert not find_studies(tmp_path / "missing")


def test_a_study_is_read_again_only_when_it_has_changed(tmp_path):
    folder = write_study(tmp_path, repeats=1, budget=2)
    (listing,) = find_studies(tmp_path).values()
    view = open_study(listing)
    assert open_study(listing) is view and len(view.history.trials) == 4
    folder.journal.write_bytes(2 * folder.journal.read_bytes())
    assert len(open_study(listing).history.trials) == 8
