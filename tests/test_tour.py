import os
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

# The server that the notebook started must be serving its runs. It is then ended by its own id.
ASK_TENSORBOARD = """
import http.client, os, signal, time
from tensorboard import manager

(server,) = manager.get_all()
try:
    for _ in range(100):
        connection = http.client.HTTPConnection("localhost", server.port, timeout=30)
        connection.request("GET", "/data/runs")
        if "net/linear" in (served := connection.getresponse().read().decode()):
            break
        time.sleep(0.2)
    print(served)
finally:
    os.kill(server.pid, signal.SIGTERM)
"""


def test_the_tour_runs_in_a_real_kernel_with_tensorboard_inline(root, tmp_path):
    notebook = nbformat.read(root / "docs/tour.ipynb", as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(ASK_TENSORBOARD))
    programs = str(Path(sys.executable).parent)
    private = dict.fromkeys(["TMPDIR", "IPYTHONDIR"], str(tmp_path))  # so no other server is seen
    environment = os.environ | private | {"PATH": programs + os.pathsep + os.environ["PATH"]}
    NotebookClient(notebook, timeout=300).execute(env=environment)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    text = "".join(o.get("text") or o.get("data", {}).get("text/plain", "") for o in outputs)
    for expected in [
        "+ 0.8 * x",
        "1.18 times the stable limit",
        "Missing factor 2",
        "The net beats the line",
        "is model.hidden=[16]",
        "History(epochs=40",
        "net/linear",
    ]:
        assert expected in text
    assert sum("image/png" in o.get("data", {}) for o in outputs) == 3
    assert any("<iframe" in o.get("data", {}).get("text/html", "") for o in outputs)
